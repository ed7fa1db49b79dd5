// Finds a job's loss curve: in the feed while it runs, and in the database otherwise.
#include "service/library/internal.h"

#include <string.h>

#include "common/json.h"
#include "service/library/jobs/watch.h"
#include "service/tasks/checkpoint.h"

// For a job that succeeded with no curve on record. The artifact and the model are one file, and
// either may outlive the other.
static json_t *losses_of_model(const Caller *caller, const json_t *job, Error *err) {
    const Caller owner = job_caller(caller->library, job);
    const char *artifact = json_text_at(json_array_get(json_object_get(job, "artifacts"), 0), "id");
    const char *model = json_text_at(json_object_get(job, "result"), "model");
    json_auto_t *file =
        task_file(&owner, artifact ? KIND_ARTIFACT : KIND_MODEL, artifact ? artifact : model, err);
    if (!file)
        return err->code == ERR_NOT_FOUND ? json_made(curve_to_json(nullptr, 0), err) : nullptr;
    AUTO(checkpoint_free) Checkpoint *checkpoint = checkpoint_read(json_text_at(file, "file"), err);
    AUTO(free) Curve *curve = checkpoint ? NEW(Curve, err) : nullptr;
    TRY(curve);
    size_t epochs = MIN(checkpoint->training_loss.count, checkpoint->validation_loss.count);
    for (size_t epoch = 1; epoch <= epochs; epoch++)
        curve_add(curve, checkpoint_loss(checkpoint, (int64_t)epoch));
    return json_made(curve_to_json(curve->points, curve->count), err);
}

json_t *stored_losses(const Caller *caller, const json_t *job, Error *err) {
    json_t *losses = queue_losses(caller->library->store->database, json_text_at(job, "id"), err);
    if (!json_is_null(losses))
        return losses;
    if (job_has_status(job, "succeeded") && strcmp(json_text_at(job, "type"), "train") == 0)
        return losses_of_model(caller, job, err);
    return json_made(curve_to_json(nullptr, 0), err);
}

json_t *library_job_losses(const Caller *caller, const char *id, Error *err) {
    // The feed first: a curve is stored before the feed forgets it.
    json_auto_t *live = feed_losses(caller->library->feed, id);
    json_auto_t *job = library_get(caller, KIND_JOB, id, err);
    TRY(job);
    return live && job_has_status(job, "running") ? TAKE(live) : stored_losses(caller, job, err);
}
