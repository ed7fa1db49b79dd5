#include "service/jobs/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/text.h"
#include "storage/files.h"

enum { EXIT_NOT_STARTED = 127, MAX_LINE_BYTES = 4096, CHECK_MS = 250 };

struct Child {
    pid_t pid; // 0 once it has been waited for
    int progress_fd;
    char *outcome_path;
    json_t *last_words;        // why it could not write its outcome
    char line[MAX_LINE_BYTES]; // progress that has no newline yet
    size_t line_bytes;
    int status;               // from waitpid()
    double stall_seconds;     // 0 for no limit
    struct timespec cpu_used; // when it was last seen to grow,
    double busy_s;            // and when that was
    double deadline_s;        // 0 for none
    bool stalled, overdue;
};

// Runs in the server's memory, so it makes system calls only.
[[noreturn]] static void become_task(const char *folder, int progress_fd, pid_t server) {
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    // A service manager signals every process at once, and the server decides what may finish.
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_IGN}, nullptr);
    sigset_t none;
    sigemptyset(&none);
    // In a session of its own, a terminal's Ctrl-C reaches only the server, and is no crash.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == server && setsid() >= 0 &&
        dup2(progress_fd, STDOUT_FILENO) >= 0 &&
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 &&
        sigprocmask(SIG_SETMASK, &none, nullptr) == 0) {
        close_range(STDERR_FILENO + 1, ~0U, 0);
        // This path holds the running binary even after an upgrade has replaced its file.
        execv("/proc/self/exe", (char *[]){"event-lstm", "task", (char *)folder, nullptr});
    }
    _exit(EXIT_NOT_STARTED);
}

// posix_spawn() cannot ask for the parent-death signal, and fork() would copy the page tables.
static pid_t spawn(const char *folder, int progress_fd) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t server = getpid();
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        become_task(folder, progress_fd, server); // NOLINT(clang-analyzer-unix.Vfork)
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return pid;
}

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
    child->pid = spawn(folder, write_fd);
    if (child->pid < 0)
        FAIL_ERRNO(err, "cannot start a worker process");
    return TAKE(child);
}

// Reports each whole line that has arrived. False once the child has closed the pipe.
static bool relay_progress(Child *child, Progress progress) {
    ssize_t n = TEMP_FAILURE_RETRY(read(child->progress_fd, child->line + child->line_bytes,
                                        MAX_LINE_BYTES - child->line_bytes));
    TRY(n > 0);
    char *start = child->line, *end = start + child->line_bytes + n;
    for (char *stop; (stop = memchr(start, '\n', (size_t)(end - start))); start = stop + 1) {
        json_auto_t *report = json_loadb(start, (size_t)(stop - start), 0, nullptr);
        if (json_object_get(report, "error") && !child->last_words)
            child->last_words = TAKE(report);
        if (json_is_object(report) && progress.report)
            progress.report(progress.context, report);
    }
    child->line_bytes = (size_t)(end - start) % MAX_LINE_BYTES; // an overlong line is dropped
    memmove(child->line, start, child->line_bytes);
    return true;
}

static void reap(Child *child) {
    TEMP_FAILURE_RETRY(waitpid(child->pid, &child->status, 0));
    child->pid = 0;
}

static json_t *read_outcome(const Child *child, Error *err) {
    int status = child->status;
    json_auto_t *outcome =
        json_incref(child->last_words) ?: json_load_file(child->outcome_path, 0, nullptr);
    if (!outcome && WIFSIGNALED(status))
        FAIL(err, ERR_CRASHED, "the worker process died of signal %d (%s)%s", WTERMSIG(status),
             sigdescr_np(WTERMSIG(status)) ?: "unknown",
             WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory" : "");
    if (!outcome)
        FAIL(err, ERR_CRASHED, "the worker process exited with status %d and no result",
             WEXITSTATUS(status));
    const char *code, *detail;
    if (json_unpack(outcome, "{s{ss ss}}", "error", "code", &code, "detail", &detail) == 0)
        FAIL(err, error_from_name(code), "%s", detail);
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
    } while (!watched[1].revents || relay_progress(child, progress));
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
    json_decref(child->last_words);
    free(child->outcome_path);
    free(child);
}
