#include "service/jobs/confine.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "storage/files.h"

// A sanitizer reserves terabytes of address space, and cannot go on if that is refused. Its runtime
// defines this.
extern void __sanitizer_purge_allocator(void)
    __attribute__((weak)); // NOLINT(*-reserved-identifier)

// A stricter limit that the server was started under stays.
static bool lower(int resource, rlim_t value, Error *err) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        FAIL_ERRNO(err, "cannot read a worker's limits");
    if (value >= limit.rlim_cur)
        return true;
    limit.rlim_cur = value;
    if (setrlimit(resource, &limit) != 0)
        FAIL_ERRNO(err, "cannot limit a worker process");
    // Where a failed write might pass for a damaged file, the signal leaves no doubt.
    if (resource == RLIMIT_FSIZE)
        signal(SIGXFSZ, SIG_DFL);
    return true;
}

static rlim_t limit_at(const json_t *limits, const char *name) {
    return (rlim_t)json_integer_value(json_object_get(limits, name));
}

bool confine_process(const json_t *limits, Error *err) {
    // If the whole machine runs out of memory, the kernel should pick this process, not the server.
    static const char first_to_go[] = "1000";
    file_save("/proc/self/oom_score_adj", first_to_go, strlen(first_to_go), "", &(Error){0});
    return lower(RLIMIT_CORE, 0, err) && lower(RLIMIT_CPU, limit_at(limits, "cpu_seconds"), err) &&
           lower(RLIMIT_FSIZE, limit_at(limits, "output_bytes"), err) &&
           (__sanitizer_purge_allocator ||
            lower(RLIMIT_DATA, limit_at(limits, "memory_bytes"), err));
}
