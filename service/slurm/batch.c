#include "service/slurm/batch.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/log.h"
#include "common/text.h"
#include "service/jobs/child.h"
#include "service/slurm/commands.h"
#include "service/slurm/part.h"
#include "service/tasks/split.h"
#include "storage/files.h"
#include "storage/ids.h"

#define SCRIPT_NAME TASK_KEPT_PREFIX "slurm.sh"
#define PART_FORMAT "[IIIIf]"

enum { TAG_DIGITS = 8 };
static constexpr double REPORT_INTERVAL_S = 0.5;

struct SlurmBatch {
    BatchSetup setup;
    // Random, to keep apart two batches of one job, as after a restore from a backup.
    char tag[TAG_DIGITS + 1];
    json_int_t submissions;
    Part *parts;
    size_t count;
    json_t *request;
    json_t *saved, *shown, *reported; // the last of each
    Error refusal;                    // sbatch's, while it is not known whether Slurm has the job
    size_t array_limit;               // the most parts in one submission
    double submit_s;                  // no submission comes before this
};

static SlurmBatch *allocate_batch(const BatchSetup *setup, size_t count, Error *err) {
    AUTO(free) SlurmBatch *batch = NEW(SlurmBatch, err);
    TRY(batch);
    *batch = (SlurmBatch){.setup = *setup,
                          .parts = allocate(count, sizeof(Part), err),
                          .count = count,
                          .array_limit = count};
    TRY(batch->parts);
    poller_join(setup->poller);
    return TAKE(batch);
}

static void clear_part(Part *part) {
    trail_clear(&part->trail);
    json_decref(part->row);
    json_decref(part->outcome);
}

void slurm_batch_free(SlurmBatch *batch) {
    if (!batch)
        return;
    poller_leave(batch->setup.poller);
    for (size_t i = 0; i < batch->count; i++)
        clear_part(&batch->parts[i]);
    free(batch->parts);
    json_decref(batch->request);
    json_decref(batch->saved);
    json_decref(batch->shown);
    json_decref(batch->reported);
    free(batch);
}

SlurmBatch *slurm_batch_create(const BatchSetup *setup, const json_t *request, size_t parts,
                               Error *err) {
    AUTO(slurm_batch_free) SlurmBatch *batch = allocate_batch(setup, parts, err);
    char tag[ID_SIZE];
    TRY(batch && id_generate(tag, "", err));
    memcpy(batch->tag, tag, TAG_DIGITS);
    batch->request = json_copy((json_t *)request);
    json_t *added = json_pack("{sf so*}", "report_seconds", REPORT_INTERVAL_S, "parts",
                              parts > 1 ? json_integer((json_int_t)parts) : nullptr);
    bool is_whole = json_object_update_new(batch->request, added) == 0;
    AUTO(free) char *text = json_dumps(batch->request, JSON_COMPACT);
    if (!is_whole || !text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    TRY(file_publish(setup->folder, TRAIL_REQUEST_NAME, text, err));
    return TAKE(batch);
}

SlurmBatch *slurm_batch_restore(const BatchSetup *setup, const json_t *record, Error *err) {
    const json_t *parts = json_object_get(record, "parts");
    AUTO(slurm_batch_free) SlurmBatch *batch = allocate_batch(setup, json_array_size(parts), err);
    AUTO(free) char *path = text_format(err, "%s/" TRAIL_REQUEST_NAME, setup->folder);
    TRY(batch && path);
    snprintf(batch->tag, sizeof batch->tag, "%s", json_text_at(record, "tag"));
    batch->submissions = json_integer_value(json_object_get(record, "submissions"));
    for (size_t i = 0; i < batch->count; i++) {
        Part *part = &batch->parts[i];
        json_unpack(json_array_get(parts, i), PART_FORMAT, &part->submission, &part->slurm_id,
                    &part->crashes, &part->limit_s, &part->spent_s);
        part->sent_s = clock_seconds();
    }
    batch->saved = json_incref((json_t *)record);
    batch->request = json_load_file(path, 0, nullptr);
    return TAKE(batch);
}

const json_t *slurm_batch_request(const SlurmBatch *batch) {
    return batch->request;
}

// Takes over `value`. Whether it differs from `*last`, which it then replaces.
static bool is_news(json_t **last, json_t *value) {
    if (!value || json_equal(*last, value))
        LEAVE_AFTER(json_decref(value));
    json_decref(*last);
    *last = value;
    return true;
}

static bool save(SlurmBatch *batch, Error *err) {
    json_auto_t *parts = json_array();
    for (const Part *part = batch->parts; part < batch->parts + batch->count; part++)
        json_array_append_new(parts, json_pack(PART_FORMAT, part->submission, part->slurm_id,
                                               part->crashes, part->limit_s, part->spent_s));
    if (json_array_size(parts) < batch->count)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    json_t *record = json_pack("{ss sI sO}", "tag", batch->tag, "submissions", batch->submissions,
                               "parts", parts);
    TRY(json_made(record, err));
    if (is_news(&batch->saved, record) && !batch->setup.save(batch->setup.context, record, err))
        LEAVE_AFTER(json_decref(TAKE(batch->saved)));
    return true;
}

// Infinite if there is no limit.
static double seconds_left(const SlurmBatch *batch, const Part *part) {
    const json_t *limit =
        json_object_get(json_object_get(batch->request, "limits"), "wall_seconds");
    return limit ? json_number_value(limit) - part_seconds(part) : INFINITY;
}

static bool needs_submission(const SlurmBatch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        if (!batch->parts[i].submission)
            return true;
    return false;
}

// Gives parts that need one to a new submission. Returns their indexes, released with free().
static char *enrol(SlurmBatch *batch, int64_t *seconds, Error *err) {
    double longest_s = 0;
    for (const Part *part = batch->parts; part < batch->parts + batch->count; part++)
        longest_s = fmax(longest_s, part->submission ? 0 : seconds_left(batch, part));
    *seconds = slurm_time_limit(batch->setup.options,
                                isfinite(longest_s) ? (int64_t)ceil(longest_s) : FIELD_UNSET);
    char *indexes = allocate(batch->count, sizeof ",1000", err), *end = indexes;
    TRY(indexes);
    batch->submissions++;
    for (size_t i = 0, taken = 0; i < batch->count && taken < batch->array_limit; i++) {
        Part *part = &batch->parts[i];
        if (part->submission)
            continue;
        taken++;
        part->submission = batch->submissions;
        part->limit_s = *seconds == FIELD_UNSET ? 0 : *seconds;
        end += sprintf(end, "%s%zu", end == indexes ? "" : ",", i);
    }
    return indexes;
}

typedef struct {
    char text[sizeof SLURM_NAME_PREFIX + ID_SIZE + TAG_DIGITS + 24];
} SlurmName;

static SlurmName name_of(const SlurmBatch *batch, json_int_t submission) {
    SlurmName name;
    snprintf(name.text, sizeof name.text, SLURM_NAME_PREFIX "%s-%s-%lld", batch->setup.job_id,
             batch->tag, submission);
    return name;
}

// Released with free().
static char *submission_folder(const SlurmBatch *batch, json_int_t submission, Error *err) {
    return text_format(err, "%s/slurm-%s-%lld", batch->setup.folder, batch->tag, submission);
}

// Slurm counts each part against the account's limit, so the next array is half as large. A single
// part waits for room.
static void take_back(SlurmBatch *batch, const char *folder) {
    size_t taken = 0;
    for (Part *part = batch->parts; part < batch->parts + batch->count; part++)
        if (part->submission == batch->submissions) {
            part->submission = 0;
            taken++;
        }
    rmdir(folder);
    batch->array_limit = MAX(taken / 2, 1);
    batch->submit_s = clock_seconds() + (taken > 1 ? 0 : batch->setup.options->poll_seconds);
}

// Slurm's words as a user may see them. The log has them whole.
static Error without_paths(const Error *trouble) {
    Error shown = {trouble->code, ""};
    char *to = shown.detail;
    for (const char *from = trouble->detail; *from;) {
        bool is_path =
            *from == '/' && (from == trouble->detail || !isalnum((unsigned char)from[-1]));
        *to++ = is_path ? '*' : *from;
        from += is_path ? strcspn(from, " \"')") : 1;
    }
    return shown;
}

static bool submit(SlurmBatch *batch, Error *err) {
    const BatchSetup *setup = &batch->setup;
    int64_t seconds;
    AUTO(free) char *indexes = enrol(batch, &seconds, err);
    AUTO(free) char *folder = submission_folder(batch, batch->submissions, err);
    AUTO(free) char *script = text_format(err, "%s/" SCRIPT_NAME, setup->folder);
    TRY(indexes && folder && script);
    TRY(file_save(script, batch_script, strlen(batch_script), "the batch script", err));
    TRY(file_make_folder(folder, "the Slurm job's folder", err) && save(batch, err));
    SlurmName name = name_of(batch, batch->submissions);
    Submission submission = {
        name.text, batch->count > 1 ? indexes : nullptr, seconds,
        (char *[]){script, (char *)setup->options->binary, (char *)setup->folder, folder, nullptr}};
    batch->refusal = (Error){};
    int64_t id = slurm_submit(setup->options, &submission, setup->shutdown_fd, &batch->refusal);
    if (id)
        log_entry(LOG_LEVEL_INFO, "job submitted to Slurm",
                  json_pack("{ss sI}", "job", setup->job_id, "slurm_job", (json_int_t)id));
    else
        log_entry(
            LOG_LEVEL_WARNING, "sbatch failed",
            json_pack("{ss so}", "job", setup->job_id, "detail", log_text(batch->refusal.detail)));
    if (!id && batch->refusal.code == ERR_TOO_MANY) {
        take_back(batch, folder);
        return true;
    }
    if (!id && batch->refusal.code != ERR_UNAVAILABLE)
        FAIL(err, ERR_UNAVAILABLE, "Slurm did not take the job: %s",
             without_paths(&batch->refusal).detail);
    for (Part *part = batch->parts; part < batch->parts + batch->count; part++)
        if (part->submission == batch->submissions) {
            part->slurm_id = id;
            part->sent_s = clock_seconds();
        }
    poller_hurry(setup->poller);
    return true;
}

// Where the part's latest run writes its results. Released with free().
static char *results_folder(const SlurmBatch *batch, size_t index, Error *err) {
    const char *run = batch->parts[index].trail.folder;
    return batch->count > 1 ? split_part_folder(run, index, err) : text_format(err, "%s", run);
}

static void start_over(SlurmBatch *batch, size_t index) {
    Part *part = &batch->parts[index];
    AUTO(free) char *results =
        part->trail.folder ? results_folder(batch, index, &(Error){}) : nullptr;
    if (results)
        task_clear_folder(results, &(Error){});
    Part fresh = {.crashes = part->crashes,
                  .spent_s = part_seconds(part),
                  .epoch_to_pass = part->epoch_to_pass};
    clear_part(part);
    *part = fresh;
}

// Whether Slurm is done with it, or does not know it.
static bool look_up(SlurmBatch *batch, size_t index, const Listing *listing) {
    Part *part = &batch->parts[index];
    TRY(listing->jobs && listing->asked_s > part->sent_s);
    char key[24];
    snprintf(key, sizeof key, "%zu", index);
    json_t *row =
        json_object_get(json_object_get(listing->jobs, name_of(batch, part->submission).text), key);
    if (!row && part->ended_s > 0)
        return true; // the last row says more
    json_decref(part->row);
    part->row = json_incref(row);
    if (row && !part->slurm_id) {
        part->slurm_id = json_integer_value(json_object_get(row, "id"));
        batch->refusal = (Error){};
    }
    return !row || slurm_has_ended(json_text_at(row, "state"));
}

// A server that was killed as it published may have taken a file away.
static bool has_its_files(const json_t *outcome, const char *folder) {
    const json_t *files = json_object_get(outcome, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = json_text_at(json_array_get(files, i), "name");
        AUTO(free) char *path = text_format(&(Error){}, "%s/%s", folder, name);
        TRY(path && access(path, F_OK) == 0);
    }
    return true;
}

// Fails with the task's own error.
static bool read_outcome(SlurmBatch *batch, size_t index, Error *err) {
    Part *part = &batch->parts[index];
    AUTO(free) char *results = results_folder(batch, index, err);
    TRY(results);
    json_auto_t *outcome = trail_outcome(&part->trail, results);
    TRY(!outcome || task_succeeded(outcome, err));
    if (has_its_files(outcome, results))
        part->outcome = TAKE(outcome);
    return true;
}

static bool judge(SlurmBatch *batch, size_t index, Error *err) {
    Part *part = &batch->parts[index];
    if (part->ended_s == 0)
        part->ended_s = clock_seconds();
    bool settled = clock_seconds() - part->ended_s >= batch->setup.options->settle_seconds;
    Verdict verdict = part_judge(part, settled, err);
    if (verdict == VERDICT_WAIT)
        return true;
    log_entry(LOG_LEVEL_WARNING, "Slurm job left no result",
              json_pack("{ss sI sI so so}", "job", batch->setup.job_id, "slurm_job", part->slurm_id,
                        "part", (json_int_t)index, "detail", log_text(err->detail), "stderr",
                        trail_complaint(&part->trail)));
    TRY(verdict == VERDICT_RESUBMIT);
    start_over(batch, index);
    return true;
}

static bool follow(SlurmBatch *batch, size_t index, const Listing *listing, Error *err) {
    const BatchSetup *setup = &batch->setup;
    Part *part = &batch->parts[index];
    bool is_over = look_up(batch, index, listing);
    if (part->outcome || !(is_over || part_is_due(part, setup->options)))
        return true;
    AUTO(free) char *folder = submission_folder(batch, part->submission, err);
    TRY(folder);
    int runs = part->trail.runs;
    bool had_exited = part->trail.has_exited;
    trail_follow(&part->trail, folder, index, (Progress){setup->report, setup->context});
    if (part->trail.folder && (part->trail.has_exited || is_over))
        TRY(read_outcome(batch, index, err));
    if (part->outcome)
        return true;
    if (part->trail.runs != runs || part->trail.has_exited != had_exited)
        poller_hurry(setup->poller);
    if (!is_over) {
        part->ended_s = 0;
        return true;
    }
    if (!part->slurm_id && !part->trail.folder) { // it may never have reached Slurm
        if (listing->asked_s - part->sent_s < setup->options->settle_seconds)
            return true;
        if (rmdir(folder) == 0 || errno == ENOENT) {
            start_over(batch, index);
            return true;
        }
    }
    return judge(batch, index, err);
}

static void tell(SlurmBatch *batch, const Listing *listing) {
    const BatchSetup *setup = &batch->setup;
    Error trouble = without_paths(*listing->trouble.detail ? &listing->trouble : &batch->refusal);
    if (is_news(&batch->shown, parts_describe_place(batch->parts, batch->count, trouble.detail)))
        setup->show(setup->context, batch->shown);
    if (is_news(&batch->reported, parts_describe_progress(batch->parts, batch->count)))
        setup->report(setup->context, batch->reported);
}

static bool pause_unless(const SlurmBatch *batch, int stop_fd) {
    double pause_s = fmin(REPORT_INTERVAL_S, batch->setup.options->poll_seconds / 4);
    return poll(&(struct pollfd){stop_fd, POLLIN, 0}, 1, (int)(1000 * pause_s)) <= 0;
}

BatchEnd slurm_batch_run(SlurmBatch *batch, int stop_fd, Error *err) {
    if (!batch->request)
        return BATCH_STRANDED;
    do {
        AUTO(listing_free) Listing listing =
            poller_listing(batch->setup.poller, batch->setup.job_id);
        size_t done = 0;
        for (size_t i = 0; i < batch->count; i++) {
            Part *part = &batch->parts[i];
            bool goes_on = !part->submission || follow(batch, i, &listing, err);
            if (!part->outcome && seconds_left(batch, part) <= 0)
                return BATCH_OVERDUE;
            if (!goes_on) {
                tell(batch, &listing);
                return BATCH_FAILED;
            }
            done += part->outcome != nullptr;
        }
        if (!parts_fit(batch->parts, batch->count, batch->request, err))
            return BATCH_FAILED;
        if (needs_submission(batch) && batch->setup.options->executor != EXECUTOR_SLURM)
            return BATCH_STRANDED;
        if (needs_submission(batch) && clock_seconds() >= batch->submit_s && !submit(batch, err))
            return BATCH_FAILED;
        save(batch, &(Error){}); // the next round tries again, and a restart can do without
        tell(batch, &listing);
        if (done == batch->count)
            return BATCH_DONE;
    } while (pause_unless(batch, stop_fd));
    error_set(err, ERR_UNAVAILABLE, STOPPING_DETAIL);
    return BATCH_FAILED;
}

static bool collect_part(const SlurmBatch *batch, size_t index, Error *err) {
    AUTO(free) char *from = results_folder(batch, index, err);
    AUTO(free) char *to = split_part_folder(batch->setup.folder, index, err);
    TRY(from && to);
    if (symlink(from, to) != 0)
        FAIL_ERRNO(err, "cannot link a part of the job's output");
    return true;
}

// The run keeps a link, so that a server that is killed as it publishes loses no work. Some cluster
// file systems have no links between folders.
static bool collect_file(const SlurmBatch *batch, const char *name, Error *err) {
    AUTO(free) char *from = text_format(err, "%s/%s", batch->parts->trail.folder, name);
    AUTO(free) char *to = text_format(err, "%s/%s", batch->setup.folder, name);
    TRY(from && to);
    if (link(from, to) != 0 && rename(from, to) != 0)
        FAIL_ERRNO(err, "cannot fetch %s from the Slurm job's folder", name);
    return true;
}

bool slurm_batch_collect(const SlurmBatch *batch, json_t **outcome, Error *err) {
    *outcome = nullptr;
    TRY(task_clear_folder(batch->setup.folder, err));
    if (batch->count > 1) {
        for (size_t i = 0; i < batch->count; i++)
            TRY(collect_part(batch, i, err));
        return true;
    }
    const json_t *files = json_object_get(batch->parts->outcome, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        TRY(collect_file(batch, json_text_at(json_array_get(files, i), "name"), err));
    *outcome = json_incref(batch->parts->outcome);
    return true;
}

// The Slurm job's id if any part of the submission has not ended, or else 0. A node can take hours
// to clean up, which is not waited for once it is sure that no requeue follows.
static int64_t find_active(const SlurmBatch *batch, const Listing *listing, json_int_t submission,
                           bool is_cancelled) {
    const char *index;
    const json_t *row;
    json_t *rows = json_object_get(listing->jobs, name_of(batch, submission).text);
    json_object_foreach(rows, index, row) {
        const char *state = json_text_at(row, "state");
        if (!slurm_has_ended(state) && !(is_cancelled && strcmp(state, "COMPLETING") == 0))
            return json_integer_value(json_object_get(row, "id"));
    }
    return 0;
}

bool slurm_batch_wind_up(SlurmBatch *batch) {
    const BatchSetup *setup = &batch->setup;
    // A job that has done its work gets a moment to exit, so that Slurm's books show it completed.
    int spared = 1;
    for (size_t i = 0; i < batch->count; i++)
        spared &= batch->parts[i].outcome != nullptr;
    double seen_s = clock_seconds();
    poller_hurry(setup->poller);
    bool is_cancelled = false;
    for (int round = 0; batch->submissions > 0;) {
        TRY(pause_unless(batch, setup->shutdown_fd));
        AUTO(listing_free) Listing listing = poller_listing(setup->poller, setup->job_id);
        if (listing.asked_s <= seen_s)
            continue;
        bool is_active = false, is_delivered = round >= spared;
        for (json_int_t submission = 1; submission <= batch->submissions; submission++) {
            int64_t id = find_active(batch, &listing, submission, is_cancelled);
            Error err;
            if (id && round >= spared && !slurm_cancel(id, setup->shutdown_fd, &err)) {
                log_entry(LOG_LEVEL_WARNING, "cannot cancel a Slurm job yet",
                          json_pack("{sI so}", "slurm_job", (json_int_t)id, "detail",
                                    log_text(err.detail)));
                is_delivered = false;
            }
            is_active |= id != 0;
        }
        if (!is_active)
            break;
        seen_s = clock_seconds();
        is_cancelled = is_delivered;
        round++;
    }
    return true;
}
