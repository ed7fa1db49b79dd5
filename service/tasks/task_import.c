// The tasks that read users' files.
#include "service/datasets/dataset.h"
#include "service/events/import.h"
#include "service/tasks/checkpoint.h"
#include "service/tasks/task_parts.h"

static EventWriter *create_output(const Task *task, Error *err) {
    EventWriter *writer = event_writer_create(task->output, err);
    TRY(writer);
    event_writer_expect_sync(writer);
    if (task->threads > 1)
        event_writer_use_thread(writer);
    return writer;
}

json_t *task_import(Task *task, Error *err) {
    ImportOptions options;
    json_auto_t *parsed = fields_parse(&options, import_fields, task->spec, err);
    TRY(parsed);
    options.threads = task->threads;
    AUTO(event_writer_free) EventWriter *writer = create_output(task, err);
    TRY(writer);
    const char *name = task_input(task, "name");
    json_auto_t *recording = import_recording(writer, task_input(task, "file"), name ? name : "",
                                              &options, task->folder, err);
    TRY(recording && event_writer_finish(writer, err));
    return TAKE(recording);
}

json_t *task_import_dataset(Task *task, Error *err) {
    DatasetOptions options;
    json_auto_t *parsed = fields_parse(&options, dataset_fields, task->spec, err);
    TRY(parsed);
    options.import.threads = task->threads;
    AUTO(event_writer_free) EventWriter *writer = create_output(task, err);
    TRY(writer);
    json_auto_t *dataset =
        dataset_import(writer, task_input(task, "file"), &options, task->folder, err);
    TRY(dataset && event_writer_finish(writer, err));
    return TAKE(dataset);
}

// The checkpoint is written anew, so that jobs only ever open HDF5 files of our own making.
json_t *task_import_model(Task *task, Error *err) {
    AUTO(checkpoint_free) Checkpoint *checkpoint = checkpoint_read(task_input(task, "file"), err);
    TRY(checkpoint);
    if (!job_spec_check_defaults(checkpoint->spec, err))
        FAIL_CONTEXT(err, "the checkpoint's attribute \"spec\"");
    TRY(checkpoint_write(checkpoint, task->output, err));
    return json_object();
}
