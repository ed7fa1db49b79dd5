#pragma once

#include "common/error.h"

enum { ID_SIZE = 64, ID_RANDOM_BYTES = 16 };

// `prefix`, then ID_RANDOM_BYTES from the system's generator in hex. They are fit for secrets.
bool id_generate(char id[ID_SIZE], const char *prefix, Error *err);
