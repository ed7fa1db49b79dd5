#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/cli/command.h"
#include "api/cli/console.h"
#include "api/cli/inputs.h"
#include "api/cli/workspace.h"
#include "common/limits.h"
#include "common/text.h"
#include "service/previews/frames.h"
#include "storage/files.h"

#define SCRATCH_NAME "frame.png"
#define NUMBER "{n}"

typedef struct {
    const char *output;
    int64_t frame, count;
} FileOptions;

static const Field file_fields[] = {
    {FIELD(FileOptions, output, FIELD_TEXT),
     .help = "the .png file to write; required. " NUMBER " in its name stands for the frame"},
    {FIELD(FileOptions, frame, FIELD_INTEGER), .fallback = "0", .min = 0, .max = MAX_GRIDS,
     .help = "the frame to draw, or the first of several"},
    {FIELD(FileOptions, count, FIELD_INTEGER), .min = 1, .max = MAX_GRIDS,
     .help = "the most frames to draw (default: all the rest with " NUMBER ", else 1)"},
    {},
};

enum { FILE_FLAGS, PICTURE_FLAGS };
static const FlagGroup file_flags = {
    .title = "Output", .fields = file_fields, .paths = NAMES("output")};
static const FlagGroup picture_flags = {.title = "Picture", .fields = frame_fields};

typedef struct {
    const char *input, *output;
    const char *number; // where NUMBER is in `output`, or null
    const GridReader *reader;
    FrameOptions options;
} Drawing;

// Numbers are padded to one length, so that the names sort in the order of the frames.
static char *output_path(const Drawing *drawing, uint64_t n, Error *err) {
    if (!drawing->number)
        return text_format(err, "%s", drawing->output);
    int digits = snprintf(nullptr, 0, "%" PRIu64, grid_reader_shape(drawing->reader)->grids - 1);
    return text_format(err, "%.*s%0*" PRIu64 "%s", (int)(drawing->number - drawing->output),
                       drawing->output, digits, n, drawing->number + strlen(NUMBER));
}

static bool draw(const Drawing *drawing, uint64_t n, const Workspace *workspace, Error *err) {
    AUTO(free) char *scratch = text_format(err, "%s/" SCRATCH_NAME, workspace->folder);
    TRY(scratch && workspace_protect(workspace, drawing->input, err));
    ByteArray png = {};
    bool saved = frame_png(&png, drawing->reader, n, &drawing->options, err) &&
                 file_save(scratch, png.items, png.count, "the picture", err);
    free(png.items);
    return saved && workspace_publish(workspace, SCRATCH_NAME, err);
}

static bool draw_all(const Drawing *drawing, uint64_t first, uint64_t count, Error *err) {
    AUTO(free) char *first_path = output_path(drawing, first, err);
    AUTO(workspace_free) Workspace *workspace =
        first_path ? workspace_create(first_path, err) : nullptr;
    TRY(workspace && draw(drawing, first, workspace, err));
    console_start_bar("drawing");
    for (uint64_t i = 1; i < count; i++) {
        AUTO(free) char *path = output_path(drawing, first + i, err);
        TRY(path && draw(drawing, first + i, &(Workspace){workspace->folder, path}, err));
        console_show_fraction((double)i / (double)count);
    }
    const Style *style = &drawing->options.style;
    json_auto_t *result = json_pack("{so sI ss sf sf}", "file", path_as_text(first_path), "frames",
                                    (json_int_t)count, "colormap", colormap_names[style->colormap],
                                    "min", style->min, "max", style->max);
    return console_print_json(result, err);
}

static bool run(const Arguments *arguments, Error *err) {
    FileOptions file;
    Drawing drawing = {.input = arguments->files.items[0]};
    json_auto_t *values = fields_parse(&file, file_fields, arguments->values[FILE_FLAGS], err);
    TRY(values &&
        style_parse(&drawing.options, frame_fields, arguments->values[PICTURE_FLAGS], err));
    if (!file.output || fnmatch("*.png", file.output, FNM_CASEFOLD) != 0)
        FAIL(err, ERR_INVALID, "name the .png file to write, as in -o frame.png");
    drawing.output = file.output;
    drawing.number = strstr(strrchr(file.output, '/') ?: file.output, NUMBER);
    if (!drawing.number && file.count > 1)
        FAIL(err, ERR_INVALID,
             "several frames need " NUMBER " in the file's name, as in -o " NUMBER ".png");
    if (access(drawing.input, R_OK) != 0)
        FAIL_ERRNO(err, "cannot read %s", drawing.input);
    AUTO(grid_reader_close) GridReader *reader = grid_reader_open(drawing.input, err);
    AUTO(free) Survey *survey = reader ? survey_make(reader, err) : nullptr;
    if (!survey || !frame_check(grid_reader_shape(reader), (uint64_t)file.frame, err))
        FAIL_CONTEXT(err, "%s", drawing.input);
    drawing.reader = reader;
    if (!frame_settle(&drawing.options, grid_reader_shape(reader), survey, err))
        LEAVE_AFTER(flags_reword(&picture_flags, err));
    uint64_t rest = grid_reader_shape(reader)->grids - (uint64_t)file.frame;
    uint64_t wanted = file.count != FIELD_UNSET ? (uint64_t)file.count : drawing.number ? rest : 1;
    return draw_all(&drawing, (uint64_t)file.frame, MIN(wanted, rest), err);
}

const Command preview_command = {
    .name = "preview",
    .usage = "grids.h5 -o frame.png",
    .summary = "draw grids as pictures",
    .about = "Draws one channel of one grid, or of several, as the server does, and prints the\n"
             "colour range as JSON. By default that range is the same for every frame of the file.",
    .files = FILES_ONE,
    .groups = {[FILE_FLAGS] = &file_flags, [PICTURE_FLAGS] = &picture_flags},
    .run = run,
};
