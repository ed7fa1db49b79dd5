#include "service/jobs/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/text.h"
#include "service/jobs/reports.h"
#include "service/jobs/spawn.h"
#include "storage/files.h"

enum { CHECK_MS = 250 };

struct Child {
    pid_t pid; // 0 once it has been waited for
    int progress_fd;
    char *outcome_path;
    Reports reports;
    int status;               // from waitpid()
    double stall_seconds;     // 0 for no limit
    struct timespec cpu_used; // when it was last seen to grow,
    double busy_s;            // and when that was
    double deadline_s;        // 0 for none
    bool stalled, overdue;
};

static bool save_request(const char *folder, const json_t *request, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/" TASK_REQUEST_NAME, folder);
    AUTO(free) char *text = json_dumps(request, JSON_COMPACT);
    if (!path || !text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return file_save(path, text, strlen(text), "the task's request", err);
}

Child *child_start(const char *folder, const json_t *request, Error *err) {
    AUTO(child_free) Child *child = NEW(Child, err);
    TRY(child);
    child->progress_fd = -1;
    const json_t *limits = json_object_get(request, "limits");
    const json_t *wall_seconds = json_object_get(limits, "wall_seconds");
    child->stall_seconds = json_number_value(json_object_get(limits, "stall_seconds"));
    child->deadline_s = wall_seconds ? clock_seconds() + json_number_value(wall_seconds) : 0;
    TRY(child->outcome_path = text_format(err, "%s/" TASK_OUTCOME_NAME, folder));
    TRY(save_request(folder, request, err));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        FAIL_ERRNO(err, "cannot start a worker process");
    child->progress_fd = ends[0];
    AUTO(close) int write_fd = ends[1];
    // This path holds the running binary even after an upgrade has replaced its file.
    child->pid = spawn(&(Program){"/proc/self/exe",
                                  (char *[]){"event-lstm", "task", (char *)folder, nullptr},
                                  environ, write_fd, STDERR_FILENO});
    if (child->pid < 0)
        FAIL_ERRNO(err, "cannot start a worker process");
    return TAKE(child);
}

static void reap(Child *child) {
    TEMP_FAILURE_RETRY(waitpid(child->pid, &child->status, 0));
    child->pid = 0;
}

static json_t *read_outcome(const Child *child, Error *err) {
    json_auto_t *outcome =
        json_incref(child->reports.last_words) ?: json_load_file(child->outcome_path, 0, nullptr);
    if (!outcome)
        LEAVE_AFTER(blame_crash(child_signal(child), WEXITSTATUS(child->status), err));
    TRY(task_succeeded(outcome, err));
    return TAKE(outcome);
}

// No rlimit ends a process that only waits.
static bool check_stall(Child *child, Error *err) {
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(child->pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return true; // it has just ended
    if (used.tv_sec != child->cpu_used.tv_sec || used.tv_nsec != child->cpu_used.tv_nsec) {
        child->cpu_used = used;
        child->busy_s = clock_seconds();
    }
    child->stalled = clock_seconds() - child->busy_s >= child->stall_seconds;
    if (child->stalled)
        FAIL(err, ERR_CRASHED, "the worker process has stalled");
    return true;
}

json_t *child_finish(Child *child, Progress progress, int stop_fd, Error *err) {
    struct pollfd watched[] = {{stop_fd, POLLIN, 0}, {child->progress_fd, POLLIN, 0}};
    int timeout_ms = child->stall_seconds > 0 || child->deadline_s > 0 ? CHECK_MS : -1;
    child->busy_s = clock_seconds();
    do {
        if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), timeout_ms)) < 0)
            FAIL_ERRNO(err, "cannot watch a worker process");
        if (watched[0].revents)
            FAIL(err, ERR_UNAVAILABLE, STOPPING_DETAIL);
        TRY(watched[1].revents || child->stall_seconds == 0 || check_stall(child, err));
        child->overdue = child->deadline_s > 0 && clock_seconds() >= child->deadline_s &&
                         !(watched[1].revents & POLLHUP);
        if (child->overdue)
            FAIL(err, ERR_LIMIT, "the worker process has run out of time");
    } while (!watched[1].revents ||
             reports_read(&child->reports, child->progress_fd, progress) > 0);
    reap(child);
    return read_outcome(child, err);
}

int child_signal(const Child *child) {
    return WIFSIGNALED(child->status) ? WTERMSIG(child->status) : 0;
}

bool child_stalled(const Child *child) {
    return child->stalled;
}

bool child_overdue(const Child *child) {
    return child->overdue;
}

void child_free(Child *child) {
    if (!child)
        return;
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        reap(child);
    }
    auto_close(&child->progress_fd);
    json_decref(child->reports.last_words);
    free(child->outcome_path);
    free(child);
}
