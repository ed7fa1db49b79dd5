// A recording's events, or a time range of them, as the bytes of a NumPy .npy file: a structured
// array with fields x, y, t and p. The bytes are made as they are read, and never stored.
#pragma once

#include "service/options/fields.h"
#include "storage/event_file.h"

// Half-open. Either end may be FIELD_UNSET.
typedef struct {
    int64_t t_start_us, t_end_us;
} ExportRange;

extern const Field export_fields[];

// `given` is an object of export_fields, or null.
bool export_parse_range(ExportRange *range, const json_t *given, Error *err);

typedef struct {
    EventFile *file;
    uint64_t first, events; // numbers in the event file
    uint64_t bytes;         // of the .npy
} Export;

// `path` is a recording's event file.
Export *export_open(const char *path, ExportRange range, Error *err);
void export_close(Export *export);
DEFINE_AUTO(Export, export_close)

// Bytes [offset, offset + size) of the .npy, which must have them.
bool export_read(const Export *export, void *data, uint64_t offset, size_t size, Error *err);
bool export_save(const Export *export, const char *path, Error *err);

// Whether the file is a .npy of any kind, and if so whether export_save() wrote it.
bool export_recognise(bool *ours, const char *path);
