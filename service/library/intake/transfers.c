// Appending to a resumable upload. Bytes are first synced, then recorded, and only then shown.
// Whatever lies past the recorded offset is written over.
#include "service/library/intake/incoming.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/lock.h"

// What a crash in the middle of a long request can cost.
enum { SAVE_BYTES = 64 << 20, SAVE_SECONDS = 2 };
enum { QUIET_MS = 25, MAX_QUIET_WAITS = 20 };

struct Transfer {
    Hold *hold;
    Caller owner; // whose quota it is, even if an admin sends the bytes
    bool all_or_nothing, comparing;
    int fd;
    int64_t length;         // or LENGTH_DEFERRED
    uint64_t offset, saved; // where the next byte goes, and what the row says
    uint64_t written_back_bytes;
    double saved_seconds;
    Error dismissal; // why it is no longer the hold's writer
};

void hold_dismiss_writer(Hold *hold, const Error *cause) {
    Transfer *writer = TAKE(hold->writer);
    if (!writer)
        return;
    writer->dismissal = *cause;
    file_release_reserve(writer->fd);
    close(take_fd(&writer->fd));
}

static bool sync_and_record(const Transfer *transfer, Error *err) {
    const Library *library = transfer->hold->library;
    // Bytes that were never recorded may reach past a length that is settled later.
    bool complete = (int64_t)transfer->offset == transfer->length;
    if ((complete && ftruncate(transfer->fd, transfer->length) != 0) ||
        fdatasync(transfer->fd) != 0)
        FAIL_ERRNO(err, "cannot sync the upload");
    Creator owner = creator_of(&transfer->owner);
    UploadProgress progress = {(int64_t)transfer->offset, transfer->length,
                               library->options.upload_expiry_seconds};
    return partial_record(library->store, &owner, transfer->hold->id, progress, err);
}

// A sync that failed may have dropped the bytes, and would not fail again, so there is no retry.
static bool save(Transfer *writer, Error *err) {
    if (!sync_and_record(writer, err)) {
        if (err->code == ERR_QUOTA)
            (void)!ftruncate(writer->fd, (off_t)writer->saved);
        LEAVE_AFTER(hold_dismiss_writer(writer->hold, err));
    }
    writer->saved = writer->offset;
    writer->saved_seconds = clock_seconds();
    return true;
}

// A failure is the writer's to report.
static void save_news(Hold *hold) {
    if (hold->writer && hold->writer->offset > hold->writer->saved)
        save(hold->writer, &(Error){});
}

json_t *hold_describe(Hold *hold, Error *err) {
    save_news(hold);
    return partial_get(hold->library->store, ANY_VIEWER, hold->id, err);
}

static int64_t writer_offset(Hold *hold) {
    LOCKED(&hold->mutex);
    return hold->writer ? (int64_t)hold->writer->offset : -1;
}

// Or else the offset that a client is told would be out of date by the time that it goes on.
void hold_await_quiet(Hold *hold) {
    int64_t before = -1, now = writer_offset(hold);
    for (int waits = 0; now >= 0 && now != before && waits < MAX_QUIET_WAITS; waits++) {
        poll(nullptr, 0, QUIET_MS);
        before = now;
        now = writer_offset(hold);
    }
}

// Whether the upload may grow to `end` bytes.
static bool check_end(const Transfer *transfer, uint64_t end, Error *err) {
    if (transfer->length == LENGTH_DEFERRED)
        return check_upload_size(transfer->owner.library, end, err) &&
               claim_quota(&transfer->owner, nullptr, end - transfer->saved, err);
    if (end > (uint64_t)transfer->length)
        FAIL(err, ERR_TOO_LARGE, "the body goes past the upload's length of %" PRId64 " bytes",
             transfer->length);
    return true;
}

static bool settle_length(Transfer *transfer, int64_t length, Error *err) {
    if (length == LENGTH_DEFERRED || length == transfer->length)
        return true;
    if (transfer->length != LENGTH_DEFERRED)
        FAIL(err, ERR_MALFORMED, "the upload's length is %" PRId64 " bytes, and cannot be changed",
             transfer->length);
    if ((uint64_t)length < transfer->offset)
        FAIL(err, ERR_MALFORMED, "the length is less than the %" PRIu64 " bytes that have arrived",
             transfer->offset);
    TRY(check_end(transfer, (uint64_t)length, err));
    transfer->length = length;
    return true;
}

static bool open_file(Transfer *transfer, int flags, Error *err) {
    AUTO(free) char *path = partial_path(transfer->owner.library->store, transfer->hold->id, err);
    TRY(path);
    transfer->fd = open(path, flags | O_CLOEXEC);
    if (transfer->fd < 0 || lseek(transfer->fd, (off_t)transfer->offset, SEEK_SET) < 0)
        FAIL_ERRNO(err, "cannot open the upload");
    return true;
}

// A request that is refused leaves the one in progress alone.
static bool take_over(Transfer *transfer, TransferPlan plan, Error *err) {
    Hold *hold = transfer->hold;
    LOCKED(&hold->mutex);
    json_auto_t *upload = hold_describe(hold, err);
    TRY(upload);
    const json_t *length = json_object_get(upload, "length");
    int64_t offset = json_integer_value(json_object_get(upload, "offset"));
    snprintf(transfer->owner.user.name, sizeof transfer->owner.user.name, "%s",
             json_text_at(upload, "owner"));
    transfer->length = json_is_null(length) ? LENGTH_DEFERRED : json_integer_value(length);
    transfer->saved = (uint64_t)offset;
    transfer->comparing = plan.repeats && offset > 0;
    if (transfer->comparing)
        return open_file(transfer, O_RDONLY, err);
    if (plan.offset != offset)
        FAIL(err, ERR_CONFLICT,
             "the upload is at offset %" PRId64 ", not %" PRId64 "; go on from there", offset,
             plan.offset);
    transfer->offset = transfer->written_back_bytes = transfer->saved;
    uint64_t end = transfer->offset + MIN(plan.declared_bytes, (uint64_t)INT64_MAX);
    TRY(settle_length(transfer, plan.length, err) && check_end(transfer, end, err));
    TRY((offset == transfer->length ||
         check_upload_room(hold->library, MAX(plan.declared_bytes, 1), err)) &&
        open_file(transfer, O_WRONLY, err));
    hold_dismiss_writer(
        hold,
        &(Error){ERR_CONFLICT, "a later request has taken over the upload; ask for its offset"});
    hold->writer = transfer;
    transfer->saved_seconds = clock_seconds();
    return !json_is_null(length) || transfer->length == LENGTH_DEFERRED || save(transfer, err);
}

Transfer *transfer_begin(const Caller *caller, const char *id, TransferPlan plan, Error *err) {
    AUTO(transfer_free) Transfer *transfer = NEW(Transfer, err);
    TRY(transfer);
    *transfer = (Transfer){
        .owner.library = caller->library, .all_or_nothing = plan.all_or_nothing, .fd = -1};
    TRY((transfer->hold = hold_take(caller, id, err)) && take_over(transfer, plan, err));
    return TAKE(transfer);
}

static bool check_writer(const Transfer *transfer, Error *err) {
    if (transfer->hold->writer != transfer)
        LEAVE_AFTER(*err = transfer->dismissal);
    return true;
}

static bool compare(Transfer *transfer, const void *data, size_t size, Error *err) {
    size = MIN(size, transfer->saved - transfer->offset);
    if (size == 0)
        return true;
    AUTO(free) char *stored = allocate(size, 1, err);
    TRY(stored && file_read_at(stored, size, transfer->fd, transfer->offset, "the upload", err));
    if (memcmp(stored, data, size) != 0)
        FAIL(err, ERR_KEY_REUSED,
             "this Idempotency-Key was used with other bytes, for %s; give each request a key of "
             "its own",
             transfer->hold->id);
    transfer->offset += size;
    return true;
}

bool transfer_write(Transfer *transfer, const void *data, size_t size, Error *err) {
    if (transfer->comparing)
        return compare(transfer, data, size, err);
    LOCKED(&transfer->hold->mutex);
    TRY(check_writer(transfer, err) && check_end(transfer, transfer->offset + size, err));
    TRY(file_write(transfer->fd, data, size, "the upload", err));
    transfer->offset += size;
    TRY(write_back(transfer->owner.library, transfer->fd, transfer->offset,
                   &transfer->written_back_bytes, err));
    bool due = transfer->offset - transfer->saved >= SAVE_BYTES ||
               clock_seconds() - transfer->saved_seconds >= SAVE_SECONDS;
    return !due || save(transfer, err);
}

json_t *transfer_finish(Transfer *transfer, Error *err) {
    LOCKED(&transfer->hold->mutex);
    TRY(transfer->comparing || (check_writer(transfer, err) && save(transfer, err)));
    transfer->all_or_nothing = false;
    return hold_describe(transfer->hold, err);
}

static void leave(Transfer *transfer) {
    Hold *hold = transfer->hold;
    LOCKED(&hold->mutex);
    if (hold->writer == transfer) {
        save_news(hold);
        hold_dismiss_writer(hold, &(Error){});
    }
    Error left_to_expire;
    if (transfer->all_or_nothing)
        partial_delete(hold->library->store, hold->id, &left_to_expire);
}

void transfer_free(Transfer *transfer) {
    if (!transfer)
        return;
    if (transfer->hold)
        leave(transfer);
    hold_release(transfer->hold);
    auto_close(&transfer->fd);
    free(transfer);
}
