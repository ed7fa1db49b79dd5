#include "service/library/jobs/checkpoints.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/text.h"
#include "service/library/internal.h"

static bool has_ended(const json_t *job) {
    return !job_has_status(job, "queued") && !job_has_status(job, "running");
}

// The artifact and the model are one file, and either may outlive the other.
static bool open_model(const Caller *caller, Content *content, const json_t *job, Error *err) {
    const char *id = json_text_at(job, "id");
    if (!job_has_status(job, "succeeded"))
        FAIL(err, ERR_CONFLICT, "job %s has ended as %s, and its checkpoint has gone with it", id,
             json_text_at(job, "status"));
    const char *artifact = json_text_at(json_array_get(json_object_get(job, "artifacts"), 0), "id");
    const char *model = json_text_at(json_object_get(job, "result"), "model");
    if (library_open_content(caller, content, artifact ? KIND_ARTIFACT : KIND_MODEL,
                             artifact ? artifact : model, err))
        return true;
    if (err->code == ERR_NOT_FOUND)
        FAIL(err, ERR_CONFLICT, "the model of job %s has been deleted", id);
    return false;
}

static bool open_saved(const Library *library, Content *content, const char *id, Error *err) {
    AUTO(free) char *folder = job_folder_path(library->store->blobs, id, err);
    AUTO(free) char *path = folder ? text_format(err, "%s/" TASK_CHECKPOINT_NAME, folder) : nullptr;
    TRY(path);
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        FAIL(err, ERR_CONFLICT,
             "job %s has no checkpoint yet; ask again once its progress shows an epoch", id);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot open the checkpoint of job %s", id);
    // The path may already name a later checkpoint.
    char opened[32];
    snprintf(opened, sizeof opened, "/proc/self/fd/%d", fd);
    *content = (Content){.name = MODEL_FILE_NAME};
    TRY(file_sha256(content->sha256, &content->bytes, opened, err));
    content->fd = take_fd(&fd);
    return true;
}

bool library_open_checkpoint(const Caller *caller, Content *content, const char *id, Error *err) {
    json_auto_t *job = library_get(caller, KIND_JOB, id, err);
    TRY(job);
    if (strcmp(json_text_at(job, "type"), "train") != 0)
        FAIL(err, ERR_CONFLICT, "job %s is not a train job, and so has no checkpoint", id);
    if (!has_ended(job) && open_saved(caller->library, content, id, err))
        return true;
    // It may have ended just now.
    json_auto_t *later = library_get(caller, KIND_JOB, id, err);
    return later && has_ended(later) && open_model(caller, content, later, err);
}
