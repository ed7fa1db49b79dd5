#include "service/jobs/extent.h"

#include <inttypes.h>
#include <stdckdint.h>

#include "common/limits.h"

// Windows with given ends may overlap, or leave most of the clip out.
static double events_to_read(const WindowSpec *window, const Clip *clip) {
    double events = (double)clip->events,
           span_us = (double)(clip->t_last_us + 1 - clip->t_first_us);
    if (!window->ends_us || clip->events == 0)
        return events;
    double each = window->events > 0 ? (double)window->events
                                     : events * (double)window->duration_us / span_us;
    return MIN(each, events) * (double)json_array_size(window->ends_us);
}

static uint64_t count_grids(const JobSpec *spec, const Clip *clip) {
    uint64_t stack = (uint64_t)MAX(spec->stack, 1); // training has none
    return (windows_count(&spec->window, clip) + stack - 1) / stack;
}

double extent_work(uint64_t grids, uint64_t events) {
    enum { EVENTS_A_GRID = 100 }; // about what a grid costs by itself
    return (double)(grids * EVENTS_A_GRID + events);
}

double extent_clip_work(const JobSpec *spec, const Clip *clip) {
    uint64_t filtered = spec->denoise.on ? clip->events : 0;
    return extent_work(count_grids(spec, clip),
                       (uint64_t)events_to_read(&spec->window, clip) + filtered);
}

bool extent_add(Extent *extent, const JobSpec *spec, const Clip *clip, Error *err) {
    extent->events += events_to_read(&spec->window, clip);
    Clip emptied = {.width = clip->width, .height = clip->height};
    if (spec->denoise.on && !clip->kept) // the filters are yet to run, and may leave it nothing
        clip = &emptied;
    TRY(windows_check(&spec->window, clip, err));
    uint64_t grids = count_grids(spec, clip);
    if (ckd_add(&extent->grids, extent->grids, grids))
        extent->grids = UINT64_MAX;
    extent->empty_clips += grids == 0;
    extent->width = MAX(extent->width, clip->width);
    extent->height = MAX(extent->height, clip->height);
    return true;
}

bool extent_add_all(Extent *extent, const JobSpec *spec, const ClipSet *clips, Error *err) {
    extent->width = MAX(extent->width, clips_dataset(clips)->width);
    extent->height = MAX(extent->height, clips_dataset(clips)->height);
    for (size_t i = 0; i < clips_count(clips); i++)
        TRY(extent_add(extent, spec, clips_at(clips, i), err));
    return true;
}

static bool pad(uint32_t *side, int64_t wanted, const char *name, Error *err) {
    if (wanted == FIELD_UNSET)
        return true;
    if (wanted < *side)
        FAIL(err, ERR_INVALID, "\"%s\" is %" PRId64 ", but the input needs %u; it can only pad",
             name, wanted, *side);
    *side = (uint32_t)wanted;
    return true;
}

bool extent_settle(Extent *extent, const JobSpec *spec, size_t latent, Error *err) {
    extent->width = downscaled(extent->width, spec->downscale);
    extent->height = downscaled(extent->height, spec->downscale);
    TRY(pad(&extent->width, spec->width, "width", err));
    TRY(pad(&extent->height, spec->height, "height", err));
    if (extent->grids > MAX_GRIDS)
        FAIL(err, ERR_LIMIT,
             "the job would write %" PRIu64 " grids, and the limit is %d; choose a longer "
             "\"window\"%s",
             extent->grids, MAX_GRIDS,
             spec->window.origin_us != FIELD_UNSET ? " or a later \"origin_us\""
             : spec->t_start_us != FIELD_UNSET     ? " or a later \"t_start_us\""
                                                   : "");
    extent->settings = (Settings){spec->values, spec->tau_us, spec->bins, .latent = latent};
    Form form = representations[spec->representation]->form(&extent->settings);
    if (spec->dtype == DTYPE_UINT8 && form.range == RANGE_SIGNED)
        FAIL(err, ERR_INVALID, "\"dtype\" uint8 cannot hold this job's signed values; use float32");
    size_t channels = extent->channels =
        form.channels * polarity_planes(spec->polarity) * (size_t)spec->stack;
    if (channels * extent->height * extent->width * dtype_bytes(spec->dtype) > MAX_GRID_BYTES)
        FAIL(err, ERR_LIMIT, "one grid of %zu x %u x %u values is past the limit of %d MiB",
             channels, extent->height, extent->width, MAX_GRID_BYTES >> 20);
    return true;
}
