// The lane in which child processes read users' files, and the limits that they run under.
#include "service/library/internal.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "common/json.h"
#include "common/limits.h"
#include "common/lock.h"
#include "common/machine.h"
#include "common/threads.h"
#include "service/jobs/child.h"
#include "service/library/jobs/limits.h"

static constexpr double MIB = 0x1p20;
static constexpr double GIB = 0x1p30;

static int64_t flag_or(int64_t flag, double fallback) {
    return flag != FIELD_UNSET ? flag : (int64_t)fallback;
}

// The defaults leave a wide margin over what good files need, however well they are compressed.
// Most readers stream; those that cannot hold one unpacked array, and each thread has a stack.
ImportLimits import_limits(const Library *library, uint64_t input_bytes) {
    const ImportLimits *flags = &library->options.import;
    double bytes = (double)input_bytes;
    double installed = (double)machine_memory_bytes();
    double memory = fmax(2 * GIB, fmin(2 * GIB + 16 * bytes, installed / 2));
    return (ImportLimits){
        .memory_bytes = flag_or(flags->memory_bytes, memory + 16 * MIB * threads_available()),
        .cpu_seconds = flag_or(flags->cpu_seconds, 60 + 4 * bytes / MIB),
        .output_bytes =
            flag_or(flags->output_bytes, fmin(8 * GIB + 4096 * bytes, MAX_UNPACKED_BYTES)),
        .stall_seconds = flags->stall_seconds};
}

// A request in the lane. Guarded by the library's mutex.
typedef struct Importer {
    Library *library;
    const char *user;
    bool running;
    int user_running; // how many of its user's are
    uint64_t ticket;  // renewed when one of its user's starts, which sends them all to the back
    LIST_ENTRY(Importer) link;
} Importer;

#define EACH_IMPORTER(importer, library)                                                           \
    for (Importer *importer = LIST_FIRST(&(library)->intake.importers); importer;                  \
         (importer) = LIST_NEXT(importer, link))

static void set_running(Importer *importer, bool running) {
    Library *library = importer->library;
    int change = running - importer->running;
    importer->running = running;
    library->free_import_slots -= change;
    uint64_t ticket = ++library->intake.last_ticket;
    EACH_IMPORTER(other, library) {
        if (strcmp(other->user, importer->user) != 0)
            continue;
        other->user_running += change;
        other->ticket = running ? ticket : other->ticket;
    }
}

// Of the user with the fewest running, and then the oldest ticket, the one that came first.
static Importer *next_in_line(Library *library) {
    Importer *next = nullptr;
    EACH_IMPORTER(other, library) {
        if (!other->running &&
            (!next || other->user_running < next->user_running ||
             (other->user_running == next->user_running && other->ticket <= next->ticket)))
            next = other;
    }
    return next;
}

// A full lane still has one place for a user who has none, since an import may last for an hour.
static void fill_slots(Library *library) {
    for (Importer *next; (next = next_in_line(library)) &&
                         library->free_import_slots + (next->user_running == 0) > 0;) {
        set_running(next, true);
        pthread_cond_broadcast(&library->import_slot_freed);
    }
}

static bool enter_lane(Importer *importer, Error *err) {
    Library *library = importer->library;
    LOCKED(&library->mutex);
    importer->ticket = ++library->intake.last_ticket;
    EACH_IMPORTER(other, library) {
        importer->user_running += other->running && strcmp(other->user, importer->user) == 0;
    }
    LIST_INSERT_HEAD(&library->intake.importers, importer, link);
    fill_slots(library);
    while (!importer->running && !library->stopping)
        pthread_cond_wait(&library->import_slot_freed, &library->mutex);
    if (library->stopping)
        FAIL(err, ERR_UNAVAILABLE, STOPPING_DETAIL);
    return true;
}

static void leave_lane(Importer *importer) {
    LOCKED(&importer->library->mutex);
    set_running(importer, false);
    LIST_REMOVE(importer, link);
    fill_slots(importer->library);
}
DEFINE_AUTO(Importer, leave_lane)

static void blame_limit(int64_t limit, const char *unit, const char *flag, Error *err) {
    error_set(err, ERR_LIMIT,
              "reading the file passed the limit of %" PRId64 " %s; unless the file is damaged, "
              "raise the server's --import-%s",
              limit, unit, flag);
}

// Turns the child's failure into a refusal of its input, where that is the cause.
static void explain(const Child *child, const ImportLimits *limits, int64_t room_bytes,
                    int64_t allowed_bytes, Error *err) {
    int cause = child_signal(child);
    if (child_stalled(child))
        blame_limit(limits->stall_seconds, "s without progress", "stall-seconds", err);
    else if (err->code == ERR_NO_MEMORY)
        blame_limit(limits->memory_bytes, "bytes of memory", "memory-bytes", err);
    else if (cause == SIGXCPU)
        blame_limit(limits->cpu_seconds, "s of CPU time", "cpu-seconds", err);
    else if (cause == SIGXFSZ && allowed_bytes < MIN(limits->output_bytes, room_bytes))
        error_set(err, ERR_QUOTA,
                  "the file unpacks to far more than your quota has room for (--quota-bytes); "
                  "delete recordings, datasets or jobs");
    else if (cause == SIGXFSZ && limits->output_bytes <= room_bytes)
        blame_limit(limits->output_bytes, "bytes of output", "output-bytes", err);
    else if (cause == SIGXFSZ)
        error_set(err, ERR_NO_SPACE,
                  "the server's disk has no room for the file's events; delete recordings or jobs");
    else if (err->code == ERR_CRASHED)
        error_set(err, ERR_UNREADABLE, "the file could not be read, and is probably damaged: %s",
                  err->detail);
}

// The quota is settled as the object is added. Until then an import may write somewhat more, since
// a reader may first have to unpack a file that holds more than events.
static int64_t allowed_output_bytes(int64_t quota_room_bytes) {
    return (int64_t)fmin(4 * (double)quota_room_bytes + 64 * MIB, 0x1p62);
}

json_t *run_import(const Caller *caller, const Import *import, Error *err) {
    Library *library = caller->library;
    AUTO(leave_lane) Importer *importer =
        &(Importer){.library = library, .user = caller->user.name};
    TRY(enter_lane(importer, err) && file_check_room(import->folder, "the file's events", err));
    ImportLimits limits = import_limits(library, import->input_bytes);
    int64_t room_bytes = MAX((int64_t)file_free_space(import->folder) - SPARE_DISK_BYTES, 1);
    int64_t quota_room_bytes;
    TRY(quota_room(caller, &quota_room_bytes, err));
    int64_t allowed_bytes = allowed_output_bytes(quota_room_bytes);
    int64_t threads = threads_within(library, limits.memory_bytes);
    json_auto_t *request =
        json_made(json_pack("{ss sO* sO* sI s{sI sI sI sI}}", "task", import->task, "spec",
                            import->spec, "inputs", import->inputs, "threads", (json_int_t)threads,
                            "limits", "memory_bytes", (json_int_t)limits.memory_bytes,
                            "cpu_seconds", (json_int_t)limits.cpu_seconds, "output_bytes",
                            (json_int_t)MIN(limits.output_bytes, MIN(room_bytes, allowed_bytes)),
                            "stall_seconds", (json_int_t)limits.stall_seconds),
                  err);
    TRY(request);
    AUTO(child_free) Child *child = child_start(import->folder, request, err);
    TRY(child);
    if (import->unsynced_fd && fdatasync(*import->unsynced_fd) != 0)
        FAIL_ERRNO(err, "cannot sync the upload");
    json_t *outcome = child_finish(child, (Progress){}, library->stop_fd, err);
    if (!outcome)
        explain(child, &limits, room_bytes, allowed_bytes, err);
    return outcome;
}
