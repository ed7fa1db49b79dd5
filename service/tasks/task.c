#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/threads.h"
#include "service/tasks/checkpoint.h"
#include "service/tasks/confine.h"
#include "service/tasks/split.h"
#include "service/tasks/task_parts.h"
#include "storage/files.h"

static constexpr double REPORT_INTERVAL_S = 0.05;

typedef struct {
    const char *name;
    json_t *(*run)(Task *task, Error *err);
    const char *output;
} TaskType;

static const TaskType task_types[] = {
    {"import", task_import, EVENT_FILE_NAME},
    {"import_dataset", task_import_dataset, EVENT_FILE_NAME},
    {"cut_dataset", task_cut_dataset, EVENT_FILE_NAME},
    {"import_model", task_import_model, MODEL_FILE_NAME},
    {"simulate", task_simulate, SAMPLE_FILE_NAME},
    {"train", task_train, MODEL_FILE_NAME},
    {"encode", task_encode, GRIDS_FILE_NAME},
};

bool task_report_due(Task *task) {
    double now_s = clock_seconds();
    if (!task->progress.report || now_s - task->reported_s < task->report_interval_s)
        return false;
    task->reported_s = now_s;
    return true;
}

double task_fraction(const Task *task, double fraction) {
    return fmax(task->fraction_before + (1 - task->fraction_before) * fraction,
                json_number_value(json_object_get(task->resumed, "fraction")));
}

void task_report(const Task *task, json_t *progress) {
    json_t *fraction = json_object_get(progress, "fraction");
    json_real_set(fraction, task_fraction(task, json_real_value(fraction)));
    json_object_update_missing(progress, task->resumed);
    if (progress && task->progress.report)
        task->progress.report(task->progress.context, progress);
    json_decref(progress);
}

bool task_check_product(const Task *task, uint64_t bytes, Error *err) {
    const json_t *limit = json_object_get(task->limits, "product_bytes");
    if (limit && bytes > (uint64_t)json_integer_value(limit))
        FAIL(err, ERR_QUOTA, "the output would pass its limit");
    return true;
}

bool task_limit_product(const Task *task, Error *err) {
    return confine_files(json_object_get(task->limits, "product_bytes"), err);
}

const char *task_input(const Task *task, const char *name) {
    return json_string_value(json_object_get(task->inputs, name));
}

ClipSet *task_open_clips(const Task *task, const JobSpec *spec, const char *split, Error *err) {
    AUTO(clips_free) ClipSet *clips = clips_create(err);
    TRY(clips);
    const char *dataset = task_input(task, "dataset");
    TRY(!dataset || clips_add_dataset(clips, dataset, split, err));
    const json_t *recordings = json_object_get(task->inputs, "recordings");
    for (size_t i = 0; i < json_array_size(recordings); i++) {
        const char *file, *name;
        if (json_unpack(json_array_get(recordings, i), "{ssss}", "file", &file, "name", &name) != 0)
            FAIL(err, ERR_INTERNAL, "the task's request has a malformed recording");
        TRY(clips_add_recording(clips, file, name, err));
    }
    TRY(clips_restrict(clips, spec->t_start_us, spec->t_end_us, err));
    return TAKE(clips);
}

static json_t *describe_output(const char *name, const char *path, Error *err) {
    if (strcmp(name, EVENT_FILE_NAME) == 0) { // never downloaded, so not worth a hash
        struct stat info;
        if (stat(path, &info) != 0)
            FAIL_ERRNO(err, "cannot find the event file");
        return json_pack("{sssI}", "name", name, "bytes", (json_int_t)info.st_size);
    }
    char sha256[SHA256_HEX_SIZE];
    uint64_t bytes;
    TRY(file_sha256(sha256, &bytes, path, err));
    return json_pack("{sssIss}", "name", name, "bytes", (json_int_t)bytes, "sha256", sha256);
}

static const TaskType *find_type(const json_t *request, Error *err) {
    const char *name = json_string_value(json_object_get(request, "task"));
    for (size_t i = 0; name && i < COUNT_OF(task_types); i++)
        if (strcmp(task_types[i].name, name) == 0)
            return &task_types[i];
    FAIL(err, ERR_INTERNAL, "the request names no known task");
}

static json_t *run(const json_t *request, int64_t part, const char *folder, Progress progress,
                   Error *err) {
    const TaskType *type = find_type(request, err);
    TRY(type);
    int64_t parts = json_integer_value(json_object_get(request, "parts"));
    if (parts < 0 || (parts > 1 && type->run != task_encode))
        FAIL(err, ERR_INTERNAL, "a task of type %s cannot have %" PRId64 " parts", type->name,
             parts);
    if (part != WHOLE_TASK && (parts < 2 || part >= parts))
        FAIL(err, ERR_INTERNAL, "the task's request has no part %" PRId64, part);
    AUTO(free) char *output = text_format(err, "%s/%s", folder, type->output);
    TRY(output);
    int threads = (int)json_integer_value(json_object_get(request, "threads"));
    const json_t *interval = json_object_get(request, "report_seconds");
    Task task = {.spec = json_object_get(request, "spec"),
                 .inputs = json_object_get(request, "inputs"),
                 .folder = folder,
                 .output = output,
                 .threads = threads > 0 ? threads : threads_available(),
                 .progress = progress,
                 .report_interval_s = interval ? json_number_value(interval) : REPORT_INTERVAL_S,
                 .resumable = json_is_true(json_object_get(request, "resumable")),
                 .parts = (size_t)parts,
                 .part = part,
                 .limits = json_object_get(request, "limits")};
    json_auto_t *result = type->run(&task, err);
    json_decref(task.resumed);
    TRY(result);
    if (task.denoised.events > 0)
        json_object_set_new(result, "denoise", task_describe_denoising(&task.denoised));
    json_auto_t *file = describe_output(type->output, output, err);
    TRY(file);
    json_auto_t *model = nullptr;
    if (strcmp(type->output, MODEL_FILE_NAME) == 0)
        TRY(model = checkpoint_describe(output, err));
    return json_pack("{sO s[O] sO*}", "result", result, "files", file, "model", model);
}

json_t *task_run(const json_t *request, const char *folder, Progress progress, Error *err) {
    return run(request, WHOLE_TASK, folder, progress, err);
}

static void write_progress(void *fd, const json_t *progress) {
    AUTO(free) char *line = json_dumps(progress, JSON_COMPACT | JSON_REAL_PRECISION(7));
    if (line)
        dprintf(*(int *)fd, "%s\n", line);
}

static json_t *run_and_sync(const char *request_path, int64_t part, const char *folder,
                            int progress_fd, Error *err) {
    json_auto_t *request = json_load_file(request_path, 0, nullptr);
    if (!request)
        FAIL(err, ERR_INTERNAL, "cannot read the task's request");
    const json_t *limits = json_object_get(request, "limits");
    TRY(!limits || confine_process(limits, err));
    json_auto_t *outcome =
        run(request, part, folder, (Progress){write_progress, &progress_fd}, err);
    TRY(outcome);
    const char *name = find_type(request, err)->output;
    AUTO(free) char *output = text_format(err, "%s/%s", folder, name);
    TRY(output && file_sync(output, name, err));
    return TAKE(outcome);
}

static json_t *describe_failure(Error *failure) {
    return json_pack("{s{ssss}}", "error", "code", error_name(failure->code), "detail",
                     text_printable(failure->detail));
}

bool task_succeeded(json_t *outcome, Error *err) {
    const char *code, *detail;
    if (json_unpack(outcome, "{s{ss ss}}", "error", "code", &code, "detail", &detail) == 0)
        FAIL(err, error_from_name(code), "%s", detail);
    return true;
}

static bool run_to_outcome(const char *request_path, int64_t part, const char *folder,
                           int progress_fd, Error *err) {
    Error failure = {ERR_NO_MEMORY, "out of memory"}; // jansson fails without a word
    json_auto_t *outcome = run_and_sync(request_path, part, folder, progress_fd, &failure);
    if (!outcome) {
        // A part of the output is of no use, and on a full disk the outcome needs its room.
        for (size_t i = 0; i < COUNT_OF(task_types); i++) {
            AUTO(free) char *output = text_format(err, "%s/%s", folder, task_types[i].output);
            if (output)
                unlink(output);
        }
        outcome = describe_failure(&failure);
    }
    AUTO(free) char *path = text_format(err, "%s/" TASK_OUTCOME_NAME, folder);
    TRY(path);
    if (json_dump_file(outcome, path, JSON_COMPACT) == 0)
        return true;
    error_set_errno(err, "cannot write the task's outcome");
    json_auto_t *last_words = describe_failure(err);
    write_progress(&progress_fd, last_words);
    return false;
}

bool task_run_folder(const char *folder, int64_t part, int progress_fd, Error *err) {
    AUTO(free) char *request_path = text_format(err, "%s/" TASK_REQUEST_NAME, folder);
    TRY(request_path);
    if (part == WHOLE_TASK)
        return run_to_outcome(request_path, part, folder, progress_fd, err);
    AUTO(free) char *own = split_part_folder(folder, (size_t)part, err);
    TRY(own);
    // Never the folder above, which is gone if the job was deleted meanwhile.
    if (mkdir(own, 0700) != 0 && errno != EEXIST)
        FAIL_ERRNO(err, "cannot create the part's folder");
    return task_clear_folder(own, err) && run_to_outcome(request_path, part, own, progress_fd, err);
}

bool task_clear_folder(const char *folder, Error *err) {
    AUTO(closedir) DIR *entries = opendir(folder);
    int fd = entries ? dirfd(entries) : -1;
    if (fd < 0)
        FAIL_ERRNO(err, "cannot list the job's folder");
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (fnmatch(TASK_KEPT_PREFIX "*", entry->d_name, 0) == 0 || entry->d_type == DT_DIR)
            continue;
        if (unlinkat(fd, entry->d_name, 0) != 0 && errno != ENOENT && errno != EISDIR)
            FAIL_ERRNO(err, "cannot remove what the job's last try left");
    }
    return true;
}
