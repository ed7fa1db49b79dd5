#pragma once

// The size of a working buffer. The fuzz targets shrink it, so that small inputs cross its edge.
#ifdef FUZZING
#define BUFFER_SIZE(size) ((size) >> 9)
#else
#define BUFFER_SIZE(size) (size)
#endif
