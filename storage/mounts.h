// What kind of file system a path is on.
#pragma once

// The name of the network file system that `path` is on, or would be once created. Null if it is on
// none that the kernel can name; FUSE does not say what is behind it.
const char *mount_network_type(const char *path);
