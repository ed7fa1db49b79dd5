#include "api/cli/workspace.h"

#include <errno.h>
#include <libgen.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "api/cli/console.h"
#include "common/text.h"
#include "storage/files.h"

// Held while the folder is made, published from or removed. A signal takes it for good.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *live_folder;
static sigset_t ending_signals;

// Ends the process by the signal itself, so that a shell stops its loop and reports 128 + n.
static void *await_signal(void *) {
    int received;
    sigwait(&ending_signals, &received);
    pthread_mutex_lock(&lock);
    // The task is still running, and may add a file while the folder is being emptied.
    for (int tries = 0; live_folder && tries < 100 && access(live_folder, F_OK) == 0; tries++)
        file_remove_tree(live_folder);
    if (isatty(STDERR_FILENO))
        flockfile(stderr); // so that the task cannot draw its bar again
    console_clear_bar();
    pthread_sigmask(SIG_UNBLOCK, &ending_signals, nullptr);
    raise(received);
    _exit(128 + received); // the first process of a container outlives its own signals
}

static bool watch_signals(Error *err) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&ending_signals);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        sigaction(signals[i], nullptr, &action);
        if (action.sa_handler != SIG_IGN) // as under nohup
            sigaddset(&ending_signals, signals[i]);
    }
    pthread_sigmask(SIG_BLOCK, &ending_signals, nullptr);
    pthread_t thread;
    if ((errno = pthread_create(&thread, nullptr, await_signal, nullptr)))
        FAIL_ERRNO(err, "cannot start a thread");
    pthread_detach(thread);
    return true;
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// The path to rename to.
static char *check_output(const char *output, Error *err) {
    struct stat info, console;
    bool exists = stat(output, &info) == 0;
    int cause = errno;
    if (strcmp(output, "-") == 0 ||
        (exists && fstat(STDOUT_FILENO, &console) == 0 && same_file(&info, &console)))
        FAIL(err, ERR_INVALID, "--output cannot be standard output, which takes the summary");
    if (output[strlen(output) - 1] == '/' || (exists && !S_ISREG(info.st_mode)))
        FAIL(err, ERR_INVALID, "--output must name an ordinary file, which %s is not", output);
    if (!exists && cause == ENOENT && lstat(output, &info) != 0)
        return text_format(err, "%s", output);
    char *target = access(output, W_OK) == 0 ? realpath(output, nullptr) : nullptr;
    if (!target)
        FAIL_ERRNO(err, "cannot write %s", output);
    return target;
}

static char *folder_of(const char *path, Error *err) {
    AUTO(free) char *copy = text_format(err, "%s", path);
    return copy ? text_format(err, "%s", dirname(copy)) : nullptr;
}

static char *temporary_folder(Error *err) {
    const char *chosen = getenv("TMPDIR");
    return text_format(err, "%s", chosen && *chosen ? chosen : P_tmpdir);
}

Workspace *workspace_create(const char *output, Error *err) {
    AUTO(workspace_free) Workspace *workspace = NEW(Workspace, err);
    TRY(workspace);
    TRY(!output || (workspace->output = check_output(output, err)));
    AUTO(free) char *parent = output ? folder_of(workspace->output, err) : temporary_folder(err);
    TRY(parent && (workspace->folder = text_format(err, "%s/.event-lstm-XXXXXX", parent)));
    TRY(watch_signals(err));
    pthread_mutex_lock(&lock);
    live_folder = mkdtemp(workspace->folder);
    pthread_mutex_unlock(&lock);
    if (!live_folder)
        FAIL_ERRNO(err, "cannot write in the folder %s", parent);
    return TAKE(workspace);
}

void workspace_free(Workspace *workspace) {
    if (!workspace)
        return;
    pthread_mutex_lock(&lock);
    if (live_folder)
        file_remove_tree(live_folder);
    live_folder = nullptr;
    pthread_mutex_unlock(&lock);
    free(workspace->folder);
    free(workspace->output);
    free(workspace);
}

bool workspace_protect(const Workspace *workspace, const char *input, Error *err) {
    struct stat in, out;
    int found = strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &in) : stat(input, &in);
    if (found == 0 && stat(workspace->output, &out) == 0 && same_file(&in, &out))
        FAIL(err, ERR_INVALID, "--output would overwrite the input %s", input);
    return true;
}

bool workspace_protect_recordings(const Workspace *workspace, Recognise *recognise,
                                  const char *extension, Error *err) {
    const char *output = workspace->output, *dot = strrchr(output, '.');
    struct stat info;
    if (stat(output, &info) != 0 || info.st_size == 0)
        return true;
    bool ours;
    if (recognise(&ours, output) ? ours : dot && strcmp(dot, extension) == 0)
        return true;
    FAIL(err, ERR_INVALID,
         "--output would overwrite %s, which may be one of the recordings; if not, remove it first",
         output);
}

bool workspace_publish(const Workspace *workspace, const char *name, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/%s", workspace->folder, name);
    AUTO(free) char *parent = folder_of(workspace->output, err);
    TRY(path && parent && file_sync(path, workspace->output, err));
    struct stat replaced; // a private file stays private
    if (stat(workspace->output, &replaced) == 0)
        chmod(path, replaced.st_mode & ACCESSPERMS);
    pthread_mutex_lock(&lock);
    bool renamed = rename(path, workspace->output) == 0;
    pthread_mutex_unlock(&lock);
    if (!renamed)
        FAIL_ERRNO(err, "cannot write %s", workspace->output);
    return file_sync(parent, parent, err);
}
