// The limits that are fixed at build time. The manual lists each.
#pragma once

enum {
    MAX_SENSOR_SIDE = 8192,
    MAX_WINDOW_EVENTS = 1 << 24,
    MAX_GRID_BYTES = 1 << 30,
    MAX_VOXEL_BINS = 256,
    MAX_STACK = 1024,
    MAX_GRIDS = 10000000,
    MAX_THREADS = 1024,
    MAX_UNPACKED_FILES = 1000000,
    MAX_PACKING_LAYERS = 8,
};

#define MAX_UNPACKED_BYTES (1ULL << 40)
