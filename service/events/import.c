#include "service/events/import.h"

#include "common/limits.h"
#include "service/events/formats.h"
#include "service/events/sink.h"

static const char *const time_units[] = {"auto", "s", "ms", "us", "ns", NULL};
static const char *const time_orders[] = {"check", "sort", "continue", NULL};

// clang-format off
#define RECORDING_FIELDS \
    {FIELD(ImportOptions, format, FIELD_TEXT), .max = 64, \
     .help = "the file's format, such as evt2 or evt3, where the content does not tell"}, \
    {FIELD(ImportOptions, width, FIELD_INTEGER), .min = 1, .max = MAX_SENSOR_SIDE, \
     .help = "the sensor's width in pixels, in place of what the file says"}, \
    {FIELD(ImportOptions, height, FIELD_INTEGER), .min = 1, .max = MAX_SENSOR_SIDE, \
     .help = "the sensor's height in pixels, in place of what the file says"}, \
    {FIELD(ImportOptions, columns, FIELD_TEXT), .max = 255, \
     .help = "the order of a table's columns, such as txyp"}, \
    {FIELD(ImportOptions, time_unit, FIELD_CHOICE), .choices = time_units, .fallback = "auto", \
     .help = "the unit of a table's times"}, \
    {FIELD(ImportOptions, flip_x, FIELD_BOOL), .help = "mirror the events left to right"}, \
    {FIELD(ImportOptions, flip_y, FIELD_BOOL), .help = "mirror the events top to bottom"}, \
    {FIELD(ImportOptions, invert_polarity, FIELD_BOOL), .help = "swap ON and OFF"}, \
    {FIELD(ImportOptions, time_order, FIELD_CHOICE), .choices = time_orders, .fallback = "check", \
     .help = "where time steps back by over 10 ms: refuse, sort, or continue from the latest time"}, \
    {FIELD(ImportOptions, path, FIELD_TEXT), .max = 1024, \
     .help = "the group, array or variable to read from an HDF5, MATLAB or .npz file"}, \
    {FIELD(ImportOptions, stream, FIELD_TEXT), .max = 255, \
     .help = "the number, camera name or topic of the event stream to read from a stereo file"}
// clang-format on

const Field import_fields[] = {RECORDING_FIELDS, {0}};

const Field dataset_fields[] = {
    RECORDING_FIELDS,
    {FIELD(DatasetOptions, include, FIELD_TEXT), .max = 1024,
     .help = "read only the files whose path or name matches this pattern, such as *.dat"},
    {FIELD(DatasetOptions, layout, FIELD_TEXT), .max = 255,
     .help = "what the folders mean, such as split/class, class/split, class/* or flat"},
    {FIELD(DatasetOptions, skip_damaged, FIELD_BOOL), .fallback = "false",
     .help = "list the recordings that cannot be read, and go on without them"},
    {0},
};

json_t *import_recording(EventWriter *writer, const char *path, const char *name,
                         const ImportOptions *options, const char *scratch, Error *err) {
    AUTO(source_close) Source *source = source_open(path, scratch, err);
    TRY(source);
    Bytes head;
    TRY(source_peek(source, &head, PROBE_BYTES, err));
    head.size = MIN(head.size, PROBE_BYTES);
    name = name ? name : "";
    const Format *format = formats_choose(head, name, options, err);
    TRY(format);

    AUTO(sink_free) Sink *sink = sink_create(writer, options, scratch, err);
    TRY(sink);
    EventClip clip;
    TRY(format->read(&(Reading){source, name, options, sink}, err));
    TRY(sink_finish(sink, &clip, err));
    json_t *description =
        json_pack("{ss si si sI sI sI sI sO}", "format", format->name, "width", (int)clip.width,
                  "height", (int)clip.height, "events", (json_int_t)clip.events, "on_events",
                  (json_int_t)clip.on_events, "t_first_us", (json_int_t)clip.t_first_us,
                  "t_last_us", (json_int_t)clip.t_last_us, "warnings", sink_warnings(sink));
    if (!description)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return description;
}
