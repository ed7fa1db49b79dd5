#include "service/events/import.h"

#include "common/limits.h"
#include "service/events/formats.h"
#include "service/events/import_archive.h"
#include "service/events/sink.h"

static const char *const time_units[] = {"auto", "s", "ms", "us", "ns", nullptr};
static const char *const time_orders[] = {"check", "sort", "continue", nullptr};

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
     .help = "the number, camera name or topic of the event stream to read from a stereo file"}, \
    {FIELD(ImportOptions, include, FIELD_TEXT), .max = 1024, \
     .help = "read only an archive's files whose path or name matches this, such as *.dat"}
// clang-format on

const Field import_fields[] = {RECORDING_FIELDS, {}};

const Field dataset_fields[] = {
    RECORDING_FIELDS,
    {FIELD(DatasetOptions, layout, FIELD_TEXT), .max = 255,
     .help = "what the folders mean, such as split/class, class/split, class/* or flat"},
    {FIELD(DatasetOptions, skip_damaged, FIELD_BOOL), .fallback = "false",
     .help = "list the recordings that cannot be read, and go on without them"},
    {},
};

static json_t *import_plain(EventWriter *writer, const Content *content,
                            const ImportOptions *options, Error *err) {
    const char *name = content->name, *scratch = content->unpacking->scratch;
    Source *source = content->source;
    const Format *format = formats_choose(content->head, name, options, err);
    TRY(format);

    AUTO(sink_free) Sink *sink = sink_create(writer, options, scratch, err);
    TRY(sink);
    EventClip clip;
    TRY(format->read(&(Reading){source, name, options, sink}, err));
    TRY(content_verify(content, UINT64_MAX, err));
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

json_t *import_content(EventWriter *writer, const Content *content, const ImportOptions *options,
                       Error *err) {
    enum { DAMAGE_SEARCH_BYTES = 1 << 24 };
    // An .npz file is a zip.
    bool is_format = content->packing == PACKING_NONE ||
                     (content->packing == PACKING_ZIP &&
                      formats_match(content->head, content->name) == MATCH_SIGNATURE);
    if (!is_format)
        return import_archive(writer, content, options, err);
    json_t *recording = import_plain(writer, content, options, err);
    // What the reader objects to may be damage that the next checksum would name.
    if (!recording && import_blames_file(err))
        content_verify(content, DAMAGE_SEARCH_BYTES, err);
    return recording;
}

json_t *import_recording(EventWriter *writer, const char *path, const char *name,
                         const ImportOptions *options, const char *scratch, Error *err) {
    AUTO(source_close) Source *source = source_open(path, scratch, err);
    TRY(source);
    Unpacking unpacking = {.scratch = scratch};
    AUTO(content_close) Content *content =
        content_open(source, name ? name : "", PROBE_BYTES, &unpacking, err);
    return content ? import_content(writer, content, options, err) : nullptr;
}
