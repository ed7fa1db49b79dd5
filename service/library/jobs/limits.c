#include "service/library/jobs/limits.h"

#include <inttypes.h>
#include <signal.h>

#include "common/machine.h"
#include "service/library/internal.h"

static constexpr double MEMORY_SHARE = 0.75; // the rest is for the server and the system
static const char OUTPUT[] = "the job's output";

static int64_t threads_for(int64_t memory_bytes) {
    return 1 + (memory_bytes >> 28);
}

int64_t threads_within(const Library *library, int64_t memory_bytes) {
    return MIN(library->options.threads, threads_for(memory_bytes));
}

static void blame_time(const Library *library, Error *err) {
    error_set(err, ERR_LIMIT,
              "the job passed the limit of %" PRId64
              " s; make it smaller, or raise the server's --job-seconds",
              library->options.job.seconds);
}

bool limit_job(json_t *request, const Caller *owner, const char *folder, double spent_s,
               bool on_cluster, Error *err) {
    const Library *library = owner->library;
    const JobLimits *flags = &library->options.job;
    bool is_timed = flags->seconds != FIELD_UNSET;
    if (is_timed && spent_s >= (double)flags->seconds)
        LEAVE_AFTER(blame_time(library, err));
    int64_t room_bytes;
    TRY(file_check_room(folder, OUTPUT, err) && quota_room(owner, &room_bytes, err));
    // On a node, the default is whatever Slurm gives the job.
    int64_t memory_bytes = flags->memory_bytes != FIELD_UNSET ? flags->memory_bytes
                           : on_cluster ? INT64_MAX
                                        : (int64_t)(MEMORY_SHARE * (double)machine_memory_bytes());
    int64_t cpus = on_cluster ? library->options.slurm.cpus : library->options.threads;
    json_t *added = json_pack(
        "{sI s{so* so* so*}}", "threads", (json_int_t)MIN(cpus, threads_for(memory_bytes)),
        "limits", "memory_bytes", memory_bytes < INT64_MAX ? json_integer(memory_bytes) : nullptr,
        "wall_seconds", is_timed ? json_real((double)flags->seconds - spent_s) : nullptr,
        "product_bytes", room_bytes < INT64_MAX ? json_integer(room_bytes) : nullptr);
    if (json_object_update_new(request, added) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

void explain_job_failure(const Library *library, Death death, const json_t *request,
                         const char *folder, Error *err) {
    const json_t *limits = json_object_get(request, "limits");
    const json_t *room = json_object_get(limits, "product_bytes");
    const json_t *memory = json_object_get(limits, "memory_bytes");
    if (death.overdue)
        blame_time(library, err);
    else if (memory && err->code == ERR_NO_MEMORY)
        error_set(err, ERR_LIMIT,
                  "the job passed the limit of %lld bytes of memory; make it smaller, or raise the "
                  "server's --job-memory-bytes",
                  json_integer_value(memory));
    else if (room && (err->code == ERR_QUOTA || death.signal == SIGXFSZ))
        error_set(err, ERR_QUOTA,
                  "%s needs more than the %lld bytes left of your quota of %" PRId64
                  " (--quota-bytes); delete recordings, datasets or jobs",
                  OUTPUT, json_integer_value(room), library->options.quota_bytes);
    else if (err->code == ERR_CRASHED) // on a full disk, another try would fare no better
        file_check_room(folder, OUTPUT, err);
}
