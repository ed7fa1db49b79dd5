#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "service/tasks/split.h"
#include "service/tasks/split_parts.h"
#include "storage/grid_reader.h"

enum { GRIDS_A_STEP = 1024 };

static char *part_file(const Task *task, size_t index, const char *name, Error *err) {
    AUTO(free) char *folder = split_part_folder(task->folder, index, err);
    return folder ? text_format(err, "%s/%s", folder, name) : nullptr;
}

static bool blame(const Split *split, size_t index, Error *err) {
    FAIL_CONTEXT(err, "part %zu of %zu", index, split->count);
}

static bool add_denoising(DenoiseCounts *total, json_t *described) {
    json_int_t events, hot_pixel, refractory, background;
    TRY(json_unpack(described, "{sI s{sI sI sI}}", "events", &events, "removed", "hot_pixel",
                    &hot_pixel, "refractory", &refractory, "background", &background) == 0);
    denoise_counts_add(total, &(DenoiseCounts){(uint64_t)events, (uint64_t)hot_pixel,
                                               (uint64_t)refractory, (uint64_t)background});
    return true;
}

static bool collect(Split *split, size_t index, Tally *tally, Task *task, Error *err) {
    AUTO(free) char *path = part_file(task, index, TASK_OUTCOME_NAME, err);
    TRY(path);
    json_auto_t *outcome = json_load_file(path, 0, nullptr);
    if (!outcome)
        FAIL(err, ERR_CRASHED, "it has not finished");
    TRY(task_succeeded(outcome, err));
    json_int_t part, grids, events, empty_clips;
    double seconds;
    const char *key, *sha256;
    json_t *denoising = nullptr;
    if (json_unpack(outcome, "{s{ss sI sI sI sI sF s?o} s[{ss}]}", "result", "key", &key, "part",
                    &part, "grids", &grids, "events", &events, "empty_clips", &empty_clips,
                    "seconds", &seconds, "denoise", &denoising, "files", "sha256", &sha256) != 0 ||
        strcmp(key, split->key) != 0 || (size_t)part != index ||
        (denoising && !add_denoising(&task->denoised, denoising)))
        FAIL(err, ERR_CRASHED,
             "it was made for another request, or by another release of event-lstm");
    split->parts[index].grids = (uint64_t)grids;
    snprintf(split->parts[index].sha256, SHA256_HEX_SIZE, "%s", sha256);
    tally->grids += (uint64_t)grids;
    tally->events += (uint64_t)events;
    tally->empty_clips += (uint64_t)empty_clips;
    tally->seconds = MAX(tally->seconds, seconds);
    return true;
}

// Parts may be missing because another has failed, so a failure is the better explanation.
bool split_collect(Split *split, Tally *tally, Task *task, Error *err) {
    *tally = (Tally){};
    bool complete = true;
    for (size_t i = 0; i < split->count; i++) {
        Error fault;
        if (collect(split, i, tally, task, &fault))
            continue;
        if (complete || (err->code == ERR_CRASHED && fault.code != ERR_CRASHED)) {
            *err = fault;
            complete = blame(split, i, err);
        }
    }
    return complete;
}

static GridReader *open_part(const SplitPart *part, const char *path, Error *err) {
    AUTO(grid_reader_close) GridReader *reader = grid_reader_open(path, err);
    if (!reader && err->code != ERR_UNREADABLE)
        return nullptr;
    char sha256[SHA256_HEX_SIZE];
    TRY(!reader || file_sha256(sha256, &(uint64_t){}, path, err));
    if (!reader || strcmp(sha256, part->sha256) != 0 ||
        grid_reader_shape(reader)->grids != part->grids)
        FAIL(err, ERR_CRASHED, "its grids are missing, or are not those that it wrote");
    return TAKE(reader);
}

static bool append(const Split *split, size_t index, GridWriter *writer, Task *task, Error *err) {
    const SplitPart *part = &split->parts[index];
    AUTO(free) char *path = part_file(task, index, GRIDS_FILE_NAME, err);
    AUTO(grid_reader_close) GridReader *reader = path ? open_part(part, path, err) : nullptr;
    if (!reader)
        return blame(split, index, err);
    for (uint64_t done = 0; done < part->grids;) {
        size_t count = MIN(part->grids - done, GRIDS_A_STEP);
        TRY(grid_reader_copy(reader, writer, done, count, (int64_t)part->first, err));
        done += count;
        double parts_done = (double)index + (double)done / (double)part->grids;
        if (task_report_due(task))
            task_report(task, json_pack("{sf}", "fraction", parts_done / (double)split->count));
    }
    return true;
}

bool split_join(const Split *split, GridWriter *writer, Task *task, Error *err) {
    for (size_t i = 0; i < split->count; i++)
        TRY(append(split, i, writer, task, err));
    return true;
}
