#include "service/tasks/confine.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "storage/files.h"

// A sanitizer reserves terabytes of address space, and cannot go on if that is refused. Its runtime
// defines this.
extern void __sanitizer_set_report_path(void)
    __attribute__((weak)); // NOLINT(*-reserved-identifier)

// A stricter limit that the server was started under stays.
static bool lower(int resource, const json_t *given, Error *err) {
    if (!given)
        return true;
    rlim_t value = (rlim_t)json_integer_value(given);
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

bool confine_files(const json_t *bytes, Error *err) {
    return lower(RLIMIT_FSIZE, bytes, err);
}

bool confine_process(const json_t *limits, Error *err) {
    // If the whole machine runs out of memory, the kernel should pick this process, not the server.
    static const char first_to_go[] = "1000";
    file_save("/proc/self/oom_score_adj", first_to_go, strlen(first_to_go), "", &(Error){});
    json_auto_t *nothing = json_integer(0);
    return lower(RLIMIT_CORE, nothing, err) &&
           lower(RLIMIT_CPU, json_object_get(limits, "cpu_seconds"), err) &&
           confine_files(json_object_get(limits, "output_bytes"), err) &&
           (__sanitizer_set_report_path ||
            lower(RLIMIT_DATA, json_object_get(limits, "memory_bytes"), err));
}
