#include "service/jobs/reports.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "common/memory.h"

ssize_t reports_read(Reports *reports, int fd, Progress progress) {
    ssize_t n = TEMP_FAILURE_RETRY(
        read(fd, reports->line + reports->line_bytes, MAX_REPORT_BYTES - reports->line_bytes));
    if (n <= 0)
        return n;
    char *start = reports->line, *end = start + reports->line_bytes + n;
    for (char *stop; (stop = memchr(start, '\n', (size_t)(end - start))); start = stop + 1) {
        json_auto_t *report = json_loadb(start, (size_t)(stop - start), 0, nullptr);
        if (json_object_get(report, "error") && !reports->last_words)
            reports->last_words = TAKE(report);
        if (json_is_object(report) && progress.report)
            progress.report(progress.context, report);
    }
    reports->line_bytes = (size_t)(end - start) % MAX_REPORT_BYTES; // an overlong line is dropped
    memmove(reports->line, start, reports->line_bytes);
    return n;
}

void blame_crash(int signal, int exit_status, Error *err) {
    if (signal)
        error_set(err, ERR_CRASHED, "the worker process died of signal %d (%s)%s", signal,
                  sigdescr_np(signal) ?: "unknown",
                  signal == SIGKILL ? ", perhaps for lack of memory" : "");
    else
        error_set(err, ERR_CRASHED, "the worker process exited with status %d and no result",
                  exit_status);
}
