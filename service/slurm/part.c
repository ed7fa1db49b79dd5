#include "service/slurm/part.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/memory.h"
#include "service/jobs/spawn.h"

enum { EXIT_NOT_EXECUTABLE = 126, EXIT_SIGNALLED = 128 };

// Each part's file has a head, an index and a copy of the spec, which the joined file has but once.
static constexpr double HEAD_BYTES = 32 << 10;
static constexpr double SURE_SHARE = 0.5;

static bool is_in_state(const Part *part, const char *state) {
    return part->row && strcmp(json_text_at(part->row, "state"), state) == 0;
}

static double reported(const Part *part, const char *name) {
    return json_number_value(json_object_get(part->trail.progress, name));
}

bool part_is_due(Part *part, const SlurmOptions *options) {
    double now_s = clock_seconds();
    TRY(part->trail.folder || now_s >= part->look_s || is_in_state(part, "RUNNING"));
    part->look_s = now_s + fmin((now_s - part->sent_s) / 8, options->poll_seconds);
    return true;
}

bool parts_fit(const Part *parts, size_t count, const json_t *request, Error *err) {
    const json_t *room = json_object_get(json_object_get(request, "limits"), "product_bytes");
    double bytes = 0;
    for (const Part *part = parts; room && part < parts + count; part++) {
        const json_t *file = json_array_get(json_object_get(part->outcome, "files"), 0);
        bytes +=
            fmax(0, SURE_SHARE * json_number_value(json_object_get(file, "bytes")) - HEAD_BYTES);
    }
    if (room && bytes > json_number_value(room))
        FAIL(err, ERR_QUOTA, "the parts pass the quota");
    return true;
}

static Verdict judge_timeout(Part *part, Error *cause) {
    part->trail.seconds = fmax(part->trail.seconds, (double)part->limit_s);
    error_set(cause, ERR_LIMIT,
              "Slurm ended the job at its time limit; make it smaller, or raise the server's "
              "--slurm-seconds");
    // Epochs are reported even if they cannot be saved, so the next run has to bear this out.
    double first = reported(part, "resumed_from_epoch");
    bool has_advanced = reported(part, "epoch") > first && first >= part->epoch_to_pass;
    part->epoch_to_pass = first + 1;
    return has_advanced ? VERDICT_RESUBMIT : VERDICT_FAIL;
}

// False if files that are yet to show may tell more.
static bool explain_crash(const Part *part, bool settled, Error *cause) {
    const Trail *trail = &part->trail;
    int status = trail->exit_status, signal = MAX(status - EXIT_SIGNALLED, 0);
    if (is_in_state(part, "NODE_FAIL") || is_in_state(part, "BOOT_FAIL"))
        error_set(cause, ERR_CRASHED, "the job's node failed");
    else if (status == EXIT_NOT_STARTED || status == EXIT_NOT_EXECUTABLE)
        error_set(cause, ERR_CRASHED,
                  "the node cannot run event-lstm; install it there, or set the server's "
                  "--slurm-binary");
    else if (signal == SIGXFSZ)
        error_set(cause, ERR_QUOTA, "the job's output passed the limit on a file's size");
    else if (status != 0)
        blame_crash(signal, status, cause);
    else if (!settled)
        return false;
    else if (!part->row)
        error_set(cause, ERR_CRASHED, "Slurm no longer knows the job, which left no result");
    else if (!trail->folder)
        error_set(cause, ERR_CRASHED,
                  "the job ended as %s without a trace in its folder; the nodes must see the "
                  "server's files under the same path",
                  json_text_at(part->row, "state"));
    else
        error_set(cause, ERR_CRASHED, "the job ended as %s, with no result",
                  json_text_at(part->row, "state"));
    return true;
}

Verdict part_judge(Part *part, bool settled, Error *cause) {
    if (is_in_state(part, "TIMEOUT"))
        return judge_timeout(part, cause);
    if (is_in_state(part, "PREEMPTED")) {
        error_set(cause, ERR_UNAVAILABLE, "the job was pre-empted");
        return VERDICT_RESUBMIT;
    }
    if (is_in_state(part, "OUT_OF_MEMORY"))
        error_set(cause, ERR_LIMIT,
                  "Slurm ended the job for using more memory than it had asked for; make it "
                  "smaller, or raise the server's --slurm-memory-bytes");
    else if (is_in_state(part, "DEADLINE"))
        error_set(cause, ERR_LIMIT, "Slurm ended the job at its deadline");
    else if (is_in_state(part, "CANCELLED"))
        error_set(cause, ERR_UNAVAILABLE,
                  "the job was cancelled in Slurm, and not through this server; submit it again");
    else if (!explain_crash(part, settled, cause))
        return VERDICT_WAIT;
    if (cause->code != ERR_CRASHED)
        return VERDICT_FAIL;
    if (++part->crashes < MAX_TRIES)
        return VERDICT_RESUBMIT;
    error_add_context(cause, "gave up after %d tries", MAX_TRIES);
    return VERDICT_FAIL;
}

// Its files may show that it has begun before squeue does.
static bool is_running(const Part *part) {
    if (part->outcome || !part->submission)
        return false;
    return part->row ? is_in_state(part, "RUNNING") || is_in_state(part, "COMPLETING")
                     : part->trail.folder != nullptr;
}

static const char *reason_to_wait(const Part *part) {
    if (!part->row || part->outcome || part->ended_s > 0 || is_running(part))
        return nullptr;
    const char *reason = json_text_at(part->row, is_in_state(part, "PENDING") ? "reason" : "state");
    return strcmp(reason, "None") == 0 ? nullptr : reason;
}

// Takes over `value`.
static void add_once(json_t *array, json_t *value) {
    bool is_there = false;
    for (size_t i = 0; i < json_array_size(array); i++)
        is_there |= json_equal(json_array_get(array, i), value);
    if (is_there)
        json_decref(value);
    else
        json_array_append_new(array, value);
}

json_t *parts_describe_place(const Part *parts, size_t count, const char *trouble) {
    json_t *ids = json_array(), *nodes = json_array();
    const char *reason = *trouble ? trouble : nullptr;
    size_t done = 0, ended = 0, running = 0;
    for (const Part *part = parts; part < parts + count; part++) {
        if (part->slurm_id)
            add_once(ids, json_integer(part->slurm_id));
        if (is_running(part) && part->row)
            add_once(nodes, json_string(json_text_at(part->row, "node")));
        reason = reason ?: reason_to_wait(part);
        done += part->outcome != nullptr;
        ended += part->outcome || part->ended_s > 0;
        running += is_running(part);
    }
    const char *state = ended == count ? "finishing" : running ? "running" : "pending";
    return json_pack("{so ss ss? so sI sI}", "job_ids", ids, "state", state, "reason", reason,
                     "nodes", nodes, "parts", (json_int_t)count, "parts_done", (json_int_t)done);
}

// The time left goes by the time on the nodes, so that waiting in Slurm's queue does not count.
json_t *parts_describe_progress(const Part *parts, size_t count) {
    double left = 0, gained = 0, seconds = 0, running = 0;
    bool any = false;
    for (const Part *part = parts; part < parts + count; part++) {
        double fraction = part->outcome && count > 1 ? 1 : reported(part, "fraction");
        left += 1 - fraction;
        gained += fraction - reported(part, "resumed_from_fraction");
        seconds += part->trail.seconds;
        running += part->trail.progress && !part->outcome;
        any |= part->trail.progress || fraction > 0;
    }
    TRY(any);
    json_t *progress =
        count == 1 ? json_copy(parts->trail.progress)
                   : json_pack("{sf}", "fraction", PARTS_SHARE * (1 - left / (double)count));
    double eta_s = round(1000 * seconds / gained * left / running) / 1000;
    json_object_set_new(progress, "eta_s", json_real(eta_s) ?: json_null());
    return progress;
}
