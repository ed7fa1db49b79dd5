#include "service/tasks/resume.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/log.h"
#include "common/text.h"
#include "service/options/fields.h"
#include "service/tasks/task.h"
#include "storage/files.h"

// Goes up whenever a saved state would mean something else, as with a new layout of the arrays.
enum { STATE_VERSION = 1, SEAL_BYTES = SHA256_HEX_SIZE - 1 };

static const char WHAT[] = "the checkpoint";
static const char STATE_GROUP[] = "/training/state";
static const char *const ARRAY_NAMES[STATE_ARRAYS] = {
    [STATE_WEIGHTS] = "/training/state/weights",
    [STATE_BEST_WEIGHTS] = "/training/state/best_weights",
    [STATE_ADAM_MEAN] = "/training/state/adam_mean",
    [STATE_ADAM_VARIANCE] = "/training/state/adam_variance",
};

// The arguments of json_pack() or, with `&`, of json_unpack(). JSON keeps every bit of a double.
#define NUMBERS(of, state, mark)                                                                   \
    "{sI sI sI sf sf sf sf sf sf}", "epoch", of(state)->epoch, "steps", of(state)->steps,          \
        "best_epoch", of(state)->best_epoch, "start_loss", of(state)->start_loss, "best_loss",     \
        of(state)->best_loss, "first_loss", of(state)->first_loss, "peak_loss",                    \
        of(state)->peak_loss, "seconds", of(mark)->seconds, "fraction", of(mark)->fraction

// For the file's bytes up to its last `trailing_bytes`, whose offset it also gives.
static bool make_seal(char seal[SHA256_HEX_SIZE], uint64_t *offset, int fd, off_t trailing_bytes,
                      const json_t *spec, Error *err) {
    struct stat info;
    if (fstat(fd, &info) != 0 || info.st_size <= trailing_bytes)
        FAIL(err, ERR_UNREADABLE, "%s is cut short", WHAT);
    *offset = (uint64_t)(info.st_size - trailing_bytes);
    void *data = mmap(nullptr, *offset, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        FAIL_ERRNO(err, "cannot read %s", WHAT);
    bool hashed = sha256_of(seal, data, *offset, err);
    munmap(data, *offset);
    AUTO(free) char *spec_text = hashed ? fields_dump(spec, err) : nullptr;
    TRY(spec_text);
    AUTO(free) char *text = text_format(err, "%d %s %s", STATE_VERSION, seal, spec_text);
    return text && sha256_of(seal, text, strlen(text), err);
}

static bool write_state(hid_t file, const TrainState *state, Mark mark, Error *err) {
    for (int i = 0; i < STATE_ARRAYS; i++)
        TRY(h5_write_floats(file, ARRAY_NAMES[i], &(H5Shape){1, {state->size}}, state->arrays[i],
                            err));
    json_auto_t *numbers = json_pack(NUMBERS(, state, &mark));
    AUTO(free) char *text = json_dumps(numbers, JSON_COMPACT);
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    AUTO(h5) hid_t group = H5Gopen2(file, STATE_GROUP, H5P_DEFAULT);
    return h5_write_text_attribute(group, "numbers", text, err);
}

static bool write_sealed(const char *path, const Checkpoint *checkpoint, const TrainState *state,
                         Mark mark, Error *err) {
    AUTO(h5) hid_t file = H5I_INVALID_HID;
    TRY(h5_create(&file, path, err) && checkpoint_write_into(file, checkpoint, err) &&
        write_state(file, state, mark, err) && h5_finish(&file, err));
    AUTO(close) int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot open %s", WHAT);
    char seal[SHA256_HEX_SIZE];
    return make_seal(seal, &(uint64_t){}, fd, 0, checkpoint->spec, err) &&
           file_write(fd, seal, SEAL_BYTES, WHAT, err) && file_sync(path, WHAT, err);
}

bool resume_write(const char *folder, const Checkpoint *checkpoint, const TrainState *state,
                  Mark mark, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/" TASK_CHECKPOINT_NAME, folder);
    AUTO(free) char *draft = text_format(err, "%s/checkpoint.new", folder);
    TRY(path && draft);
    if (file_free_space(folder) <
        SPARE_DISK_BYTES + (STATE_ARRAYS + 1) * state->size * sizeof(float))
        FAIL(err, ERR_NO_SPACE, "the disk has no room for %s", WHAT);
    if (!write_sealed(draft, checkpoint, state, mark, err))
        LEAVE_AFTER(unlink(draft));
    if (rename(draft, path) != 0)
        FAIL_ERRNO(err, "cannot replace %s", WHAT);
    return file_sync(folder, WHAT, err);
}

static bool check_seal(const char *path, const json_t *spec, Error *err) {
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot open %s", WHAT);
    char expected[SHA256_HEX_SIZE], found[SEAL_BYTES];
    uint64_t offset;
    TRY(make_seal(expected, &offset, fd, SEAL_BYTES, spec, err) &&
        file_read_at(found, SEAL_BYTES, fd, offset, WHAT, err));
    if (memcmp(found, expected, SEAL_BYTES) != 0)
        FAIL(err, ERR_UNREADABLE, "%s is damaged, or is not this job's", WHAT);
    return true;
}

static TrainState *read_state(Mark *mark, const char *path, const Model *model, Error *err) {
    AUTO(h5) hid_t file = H5I_INVALID_HID;
    AUTO(train_state_free) TrainState *state = train_state_create(model, err);
    TRY(state && h5_open(&file, path, err));
    for (int i = 0; i < STATE_ARRAYS; i++)
        TRY(h5_read_floats(state->arrays[i], file, ARRAY_NAMES[i], &(H5Shape){1, {state->size}},
                           err));
    AUTO(h5) hid_t group = H5Gopen2(file, STATE_GROUP, H5P_DEFAULT);
    AUTO(free) char *text = h5_read_text_attribute(group, "numbers", "", err);
    TRY(text);
    json_auto_t *numbers = json_loads(text, 0, nullptr);
    if (json_unpack(numbers, NUMBERS(&, state, mark)) != 0)
        FAIL(err, ERR_UNREADABLE, "%s lacks some of the trainer's numbers", WHAT);
    mark->epoch = state->epoch;
    return TAKE(state);
}

static void swap_histories(History *a, History *b) {
    History held = *a;
    *a = *b;
    *b = held;
}

static TrainState *read_sealed(Mark *mark, Checkpoint *run, const char *path, Error *err) {
    TRY(check_seal(path, run->spec, err));
    AUTO(checkpoint_free) Checkpoint *saved = checkpoint_read(path, err);
    Mark found;
    TrainState *state = saved ? read_state(&found, path, run->model, err) : nullptr;
    TRY(state);
    swap_histories(&run->training_loss, &saved->training_loss);
    swap_histories(&run->validation_loss, &saved->validation_loss);
    *mark = found;
    return state;
}

TrainState *resume_read(Mark *mark, Checkpoint *run, const char *folder) {
    Error err;
    AUTO(free) char *path = text_format(&err, "%s/" TASK_CHECKPOINT_NAME, folder);
    TRY(path && access(path, F_OK) == 0);
    TrainState *state = read_sealed(mark, run, path, &err);
    if (!state) {
        log_entry(LOG_LEVEL_WARNING, "training starts afresh",
                  json_pack("{so so}", "folder", log_text(folder), "detail", log_text(err.detail)));
        unlink(path);
    }
    return state;
}
