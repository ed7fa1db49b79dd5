#include "service/jobs/stopwatch.h"

#include <fcntl.h>
#include <math.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

static constexpr double NOTE_INTERVAL_S = 0.5;

Stopwatch stopwatch_start(const char *folder, Progress progress) {
    AUTO(free) char *path = text_format(&(Error){}, "%s/" TASK_KEPT_PREFIX "seconds", folder);
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    double spent_s, now_s = clock_seconds();
    if (fd < 0 || read(fd, &spent_s, sizeof spent_s) != sizeof spent_s || !isfinite(spent_s))
        spent_s = 0;
    return (Stopwatch){fd, now_s - spent_s, now_s, progress};
}

double stopwatch_seconds(const Stopwatch *stopwatch) {
    return clock_seconds() - stopwatch->zero_s;
}

static void note(Stopwatch *stopwatch) {
    double spent_s = stopwatch_seconds(stopwatch);
    (void)!pwrite(stopwatch->fd, &spent_s, sizeof spent_s, 0);
    stopwatch->noted_s = clock_seconds();
}

static void note_and_pass_on(void *context, const json_t *progress) {
    Stopwatch *stopwatch = context;
    if (clock_seconds() - stopwatch->noted_s >= NOTE_INTERVAL_S)
        note(stopwatch);
    stopwatch->progress.report(stopwatch->progress.context, progress);
}

Progress stopwatch_progress(Stopwatch *stopwatch) {
    return (Progress){note_and_pass_on, stopwatch};
}

void auto_stopwatch_stop(Stopwatch *stopwatch) {
    note(stopwatch);
    auto_close(&stopwatch->fd);
}
