#include "api/cli/command.h"
#include "api/cli/console.h"
#include "api/cli/inputs.h"
#include "api/cli/workspace.h"
#include "common/text.h"
#include "service/events/simulator/simulator.h"
#include "service/events/simulator/simulator_file.h"

#define SCRATCH_NAME "scene"

typedef struct {
    const char *output;
} FileOptions;

static const Field file_fields[] = {
    {FIELD(FileOptions, output, FIELD_TEXT),
     .help = "the file to write; required. A .raw file is Prophesee EVT2, up to 2048 pixels a "
             "side; a .dat file is Prophesee DAT, of any size"},
    {},
};

enum { FILE_FLAGS, SCENE_FLAGS };
static const FlagGroup file_flags = {
    .title = "Output", .fields = file_fields, .paths = NAMES("output")};
static const FlagGroup scene_flags = {.title = "Scene and camera", .fields = simulator_fields};

static bool run(const Arguments *arguments, Error *err) {
    FileOptions file;
    SimulatorOptions scene;
    json_auto_t *file_values = fields_parse(&file, file_fields, arguments->values[FILE_FLAGS], err);
    json_auto_t *scene_values =
        fields_parse(&scene, simulator_fields, arguments->values[SCENE_FLAGS], err);
    TRY(file_values && scene_values);
    if (!file.output)
        FAIL(err, ERR_INVALID, "name the file to write, as in -o scene.raw");
    AUTO(workspace_free) Workspace *workspace = workspace_create(file.output, err);
    TRY(workspace);
    AUTO(free) char *path = text_format(err, "%s/" SCRATCH_NAME, workspace->folder);
    TRY(path);
    console_start_bar("simulating");
    json_auto_t *totals = simulate_to_file(path, file.output, &scene, console_show_fraction, err);
    if (!totals)
        LEAVE_AFTER(flags_reword(&scene_flags, err));
    TRY(workspace_publish(workspace, SCRATCH_NAME, err));
    json_auto_t *result = json_pack("{s:o}", "file", path_as_text(file.output));
    json_object_update(result, totals);
    return console_print_json(result, err);
}

const Command simulate_command = {
    .name = "simulate",
    .usage = "-o scene.raw",
    .summary = "make a recording of a simulated scene",
    .about =
        "Films textured shapes that move over a background with a simulated event camera, and\n"
        "prints the recording's totals as JSON. The same flags give the same file.",
    .groups = {[FILE_FLAGS] = &file_flags, [SCENE_FLAGS] = &scene_flags},
    .run = run,
};
