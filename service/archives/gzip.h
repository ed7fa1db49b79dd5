// gzip is read with zlib, because libarchive does not check its CRC: damage would go unnoticed.
#pragma once

#include "service/archives/packing.h"

typedef struct Gzip Gzip;

Gzip *gzip_open(Source *input, Unpacking *unpacking, Error *err);
void gzip_close(Gzip *gzip);
DEFINE_AUTO(Gzip, gzip_close)

SourceRead gzip_read; // its context is the Gzip
