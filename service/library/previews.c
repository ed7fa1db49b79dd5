#include "service/library/previews.h"

#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "common/lock.h"
#include "service/library/internal.h"

enum {
    REMEMBERED_SURVEYS = 256,
    MAX_REMEMBERED_CHANNELS = 1 << 14,
    JSON_ITEM_BYTES = 1024, // what one item of a list takes while the answer is built
};

// Surveys by the hash of their file. One is looked up only for a caller who has opened that file.
static struct {
    pthread_mutex_t mutex;
    size_t next;
    struct {
        char sha256[SHA256_HEX_SIZE];
        Survey *survey;
    } entries[REMEMBERED_SURVEYS];
} remembered = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static Survey *copy_survey(const Survey *survey) {
    Survey *copy = malloc(survey_size(survey->channels));
    return copy ? memcpy(copy, survey, survey_size(survey->channels)) : nullptr;
}

static Survey *recall(const char *sha256) {
    LOCKED(&remembered.mutex);
    for (size_t i = 0; i < REMEMBERED_SURVEYS; i++)
        if (remembered.entries[i].survey && strcmp(remembered.entries[i].sha256, sha256) == 0)
            return copy_survey(remembered.entries[i].survey);
    return nullptr;
}

static void remember(const char *sha256, const Survey *survey) {
    LOCKED(&remembered.mutex);
    size_t i = remembered.next++ % REMEMBERED_SURVEYS;
    free(remembered.entries[i].survey);
    remembered.entries[i].survey = copy_survey(survey);
    snprintf(remembered.entries[i].sha256, SHA256_HEX_SIZE, "%s", sha256);
}

void preview_free(Preview *preview) {
    if (!preview)
        return;
    free(preview->bytes.items);
    lease_release(preview->lease);
    free(preview);
}

// One call's turn, and the file that it has open.
typedef struct {
    Preview *preview;
    json_t *place;
    GridReader *grids;
    Survey *survey;
    EventFile *events;
} Work;

static void auto_work(Work *work) {
    event_file_close(work->events);
    free(work->survey);
    grid_reader_close(work->grids);
    json_decref(work->place);
    preview_free(work->preview);
}

static bool begin(Work *work, const Caller *caller, Kind kind, const char *id, Error *err) {
    TRY(work->place = locate(caller, kind, id, err));
    const bool grids = kind == KIND_ARTIFACT;
    const char *name = json_text_at(work->place, "name");
    if (grids && strcmp(name, "grids.h5") != 0)
        FAIL(err, ERR_CONFLICT, "artifact %s is a %s, which holds no grids", id, name);
    const char *blob = json_text_at(work->place, grids ? "blob" : "events_blob");
    AUTO(free) char *path = blobs_path(caller->library->store->blobs, blob, err);
    TRY(path && (work->preview = NEW(Preview, err)) &&
        (work->preview->lease = lease_take(caller->user.name, err)));
    if (grids ? !(work->grids = grid_reader_open(path, err))
              : !(work->events = event_file_open(path, err)))
        LEAVE_AFTER(blame_deletion(caller, kind, id, err));
    return true;
}

static bool reserve(const Work *work, uint64_t bytes, Error *err) {
    return lease_reserve(work->preview->lease, bytes, err);
}

static Preview *finish(Work *work) {
    lease_keep(work->preview->lease, work->preview->bytes.count);
    return TAKE(work->preview);
}

static bool find_survey(Work *work, Error *err) {
    const char *sha256 = json_text_at(work->place, "sha256");
    if ((work->survey = recall(sha256)))
        return true;
    uint64_t bytes = survey_work_bytes(work->grids, err);
    TRY(bytes && reserve(work, bytes, err) && (work->survey = survey_make(work->grids, err)));
    if (work->survey->channels <= MAX_REMEMBERED_CHANNELS)
        remember(sha256, work->survey);
    return true;
}

json_t *library_list_frames(const Caller *caller, const char *id, const json_t *query, Error *err) {
    FramePage page;
    json_auto_t *parsed = fields_parse(&page, frame_page_fields, query, err);
    AUTO(work) Work work = {};
    TRY(parsed && begin(&work, caller, KIND_ARTIFACT, id, err) && find_survey(&work, err) &&
        reserve(&work, ((uint64_t)page.limit + work.survey->channels / 4) * JSON_ITEM_BYTES, err));
    return frames_describe(work.grids, work.survey, &page, err);
}

Preview *library_draw_frame(const Caller *caller, const char *id, uint64_t n, const json_t *query,
                            Error *err) {
    FrameOptions options;
    AUTO(work) Work work = {};
    TRY(style_parse(&options, frame_fields, query, err) &&
        begin(&work, caller, KIND_ARTIFACT, id, err));
    const GridShape *shape = grid_reader_shape(work.grids);
    TRY(frame_check(shape, n, err) && find_survey(&work, err) &&
        frame_settle(&options, shape, work.survey, err));
    uint64_t stored = grid_reader_stored_bytes(work.grids, n);
    PictureSize size = {shape->width, shape->height};
    // An active pixel takes at least 4 bits of its chunk.
    TRY(reserve(&work, stored + picture_bytes(size, &options.style, 2 * stored), err) &&
        frame_png(&work.preview->bytes, work.grids, n, &options, err));
    work.preview->range = (ColourRange){options.style.min, options.style.max};
    return finish(&work);
}

Preview *library_export_frame(const Caller *caller, const char *id, uint64_t n, Error *err) {
    AUTO(work) Work work = {};
    TRY(begin(&work, caller, KIND_ARTIFACT, id, err));
    const GridShape *shape = grid_reader_shape(work.grids);
    TRY(frame_check(shape, n, err) &&
        reserve(&work, grid_reader_stored_bytes(work.grids, n) + grid_bytes(shape), err) &&
        frame_npy(&work.preview->bytes, work.grids, n, err));
    return finish(&work);
}

Preview *library_draw_recording(const Caller *caller, const char *id, const json_t *query,
                                Error *err) {
    RecordingOptions options;
    AUTO(work) Work work = {};
    TRY(style_parse(&options, recording_picture_fields, query, err) &&
        begin(&work, caller, KIND_RECORDING, id, err) &&
        reserve(&work, recording_png_bytes(work.events, &options.style), err) &&
        recording_png(&work.preview->bytes, &work.preview->events, work.events, &options, err));
    work.preview->range = (ColourRange){options.style.min, options.style.max};
    return finish(&work);
}

json_t *library_measure_rate(const Caller *caller, const char *id, const json_t *query,
                             Error *err) {
    RateOptions options;
    json_auto_t *parsed = fields_parse(&options, rate_fields, query, err);
    AUTO(work) Work work = {};
    TRY(parsed && begin(&work, caller, KIND_RECORDING, id, err));
    return recording_rate(work.events, &options, err);
}
