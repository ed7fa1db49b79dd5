// matio tests no checksum, takes a file that ends early for a whole one, and reads as many values
// as a variable's dimensions say, whatever is stored. So a version 5 file is walked before it does.
#pragma once

#include "service/events/reader.h"

enum { MAT_HEADER_BYTES = 128, MAT_MAX_NESTING = 8 };

// Consumes the source, from the start of the file.
bool mat_check(const Reading *reading, bool big_endian, Error *err);
