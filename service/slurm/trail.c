#include "service/slurm/trail.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "storage/files.h"

// dd gets each line past the node's cache, and keeps the limit on the task's files off this one.
// The job's checkpoint is a link to that of its latest run.
const char batch_script[] =
    "#!/bin/sh\n"
    "program=$1 job=$2 submission=$3 part=${SLURM_ARRAY_TASK_ID-} number=0\n"
    "umask 077\n"
    "until run=$submission/${part:-0}.$number; mkdir \"$run\"; do\n"
    "    [ -d \"$run\" ] || exit\n"
    "    number=$((number + 1))\n"
    "done\n"
    "exec 2>\"$run/stderr\"\n"
    "task() {\n"
    "    cp \"$job/" TRAIL_REQUEST_NAME "\" \"$run/" TASK_REQUEST_NAME "\" || return\n"
    "    saved=" TASK_CHECKPOINT_NAME "\n"
    "    [ ! -e \"$job/$saved\" ] || cp \"$job/$saved\" \"$run/$saved\" || return\n"
    "    [ -n \"$part\" ] || ln -sf \"$run/$saved\" \"$job/$saved\" || return\n"
    "    \"$program\" task \"$run\" ${part:+--part \"$part\"}\n"
    "}\n"
    "status=$({ { task 3>&-; echo $? >&3; } |\n"
    "    dd of=\"$run/progress\" bs=64k oflag=dsync status=none; } 3>&1)\n"
    "echo \"${status:=1}\" >\"$run/status\"\n"
    "exit \"$status\"\n";

void trail_clear(Trail *trail) {
    free(trail->folder);
    json_decref(trail->reports.last_words);
    json_decref(trail->progress);
    *trail = (Trail){};
}

// NFS trusts what it knows of a folder or a file until that is opened again, and so would go on
// saying for a minute that a name is missing, or that a file has not grown.
static int open_afresh(const char *folder, const char *name) {
    AUTO(close) int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder_fd < 0 ? -1 : openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
}

typedef struct {
    Trail *trail;
    Progress others;
} Sorter;

static void sort_report(void *context, const json_t *report) {
    const Sorter *sorter = context;
    if (json_object_get(report, "fraction")) {
        json_decref(sorter->trail->progress);
        sorter->trail->progress = json_incref((json_t *)report);
    } else {
        sorter->others.report(sorter->others.context, report);
    }
}

// The times are the files' own, so they hold for a run that no server watched.
static void read_progress(Trail *trail, Progress others) {
    AUTO(close) int fd = open_afresh(trail->folder, "progress");
    if (fd < 0 || lseek(fd, trail->read_bytes, SEEK_SET) < 0)
        return;
    Progress sorter = {sort_report, &(Sorter){trail, others}};
    off_t before = trail->read_bytes;
    for (ssize_t n; (n = reports_read(&trail->reports, fd, sorter)) > 0;)
        trail->read_bytes += n;
    if (trail->read_bytes == before)
        return;
    AUTO(close) int request_fd = open_afresh(trail->folder, TASK_REQUEST_NAME);
    struct stat first, last;
    if (request_fd >= 0 && fstat(request_fd, &first) == 0 && fstat(fd, &last) == 0)
        trail->seconds = fmax(0, (double)(last.st_mtim.tv_sec - first.st_mtim.tv_sec) +
                                     1e-9 * (double)(last.st_mtim.tv_nsec - first.st_mtim.tv_nsec));
}

static void read_status(Trail *trail) {
    char text[8] = "";
    AUTO(close) int fd = open_afresh(trail->folder, "status");
    trail->has_exited = fd >= 0 && read(fd, text, sizeof text - 1) > 0 && strchr(text, '\n');
    trail->exit_status = (int)strtol(text, nullptr, 10);
}

static bool go_to_next_run(Trail *trail, const char *submission, size_t part) {
    char name[48];
    snprintf(name, sizeof name, "%zu.%d", part, trail->runs);
    AUTO(close) int fd = open_afresh(submission, name);
    TRY(fd >= 0);
    Trail next = {.runs = trail->runs + 1,
                  .folder = text_format(&(Error){}, "%s/%s", submission, name),
                  .earlier_s = trail->earlier_s + trail->seconds};
    TRY(next.folder);
    trail_clear(trail);
    *trail = next;
    return true;
}

void trail_follow(Trail *trail, const char *submission, size_t part, Progress others) {
    do {
        if (!trail->folder)
            continue;
        read_status(trail); // first: once it is there, so is all the progress
        read_progress(trail, others);
    } while (go_to_next_run(trail, submission, part));
}

json_t *trail_outcome(const Trail *trail, const char *folder) {
    if (trail->reports.last_words)
        return json_incref(trail->reports.last_words);
    AUTO(close) int fd = open_afresh(folder, TASK_OUTCOME_NAME);
    return fd < 0 ? nullptr : json_loadfd(fd, 0, nullptr);
}

json_t *trail_complaint(const Trail *trail) {
    char text[512];
    AUTO(close) int fd = trail->folder ? open_afresh(trail->folder, "stderr") : -1;
    return log_text(file_last_words(text, sizeof text, fd));
}
