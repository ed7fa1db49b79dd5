// Reads a user's recording, in any format, into an event file.
#pragma once

#include "service/options/fields.h"
#include "storage/event_file.h"

typedef enum {
    TIME_UNIT_AUTO,
    TIME_UNIT_S,
    TIME_UNIT_MS,
    TIME_UNIT_US,
    TIME_UNIT_NS,
    TIME_UNIT_OTHER, // no option: a file states one that we cannot use, such as "10 ns"
} TimeUnit;
typedef enum { TIME_ORDER_CHECK, TIME_ORDER_SORT, TIME_ORDER_CONTINUE } TimeOrder;

typedef struct {
    const char *format;    // Null to tell it from the content
    int64_t width, height; // FIELD_UNSET to take them from the file
    const char *columns;   // such as "txyp" or "x,y,p,t"; null to tell them from the content
    TimeUnit time_unit;
    TimeOrder time_order;
    const char *stream; // the number or name of one of the file's event streams, or null
    const char *path;   // of one of the sets of events in a file of arrays, or null
    bool flip_x, flip_y, invert_polarity;
    const char *include; // a glob for an archive's files, or null for all
    int threads;         // no option of the user's, and no change to the outcome; 0 is as 1
} ImportOptions;

// The query options of an upload, and the flags of the commands that read local files.
extern const Field import_fields[];

typedef struct {
    ImportOptions import; // first, so that the offsets of its fields hold
    const char *layout;   // Null to tell it from the folders
    bool skip_damaged;
} DatasetOptions;

// The same for an archive or a folder of recordings: import_fields, and those of a dataset.
extern const Field dataset_fields[];

// Appends the recording at `path` to `writer` as one clip, and returns its description: format,
// width, height, events, on_events, t_first_us, t_last_us and warnings. `name` is the user's name
// for the file. Temporary files go into the folder `scratch`.
json_t *import_recording(EventWriter *writer, const char *path, const char *name,
                         const ImportOptions *options, const char *scratch, Error *err);
