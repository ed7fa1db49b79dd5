// An event file has no hash, so it is held to all that it and the catalogue say twice.
#include "service/admin/check_parts.h"

#include <inttypes.h>

#include "storage/event_file.h"

enum { BATCH_EVENTS = 1 << 12 };

static bool check_clip(const EventFile *file, size_t number, Error *err) {
    const EventClip *clip = event_file_clip(file, number);
    Event events[BATCH_EVENTS];
    int64_t t_us = clip->t_first_us;
    uint64_t on_events = 0;
    for (uint64_t done = 0, count; done < clip->events; done += count) {
        count = MIN(clip->events - done, BATCH_EVENTS);
        TRY(event_file_read(file, events, clip->first + done, count, err));
        bool astray = done == 0 && events[0].t_us != t_us;
        for (const Event *event = events; event < events + count; t_us = event++->t_us) {
            astray |= (event->t_us < t_us) | (event->x >= clip->width) | (event->y >= clip->height);
            on_events += event->on;
        }
        if (astray)
            FAIL(err, ERR_INTERNAL, "has an event out of order, or off the sensor");
    }
    if (on_events != clip->on_events || t_us != clip->t_last_us)
        FAIL(err, ERR_INTERNAL, "has events that disagree with its index");
    return true;
}

static bool agrees(const json_t *document, const char *name, int64_t found, Error *err) {
    int64_t stated = json_integer_value(json_object_get(document, name));
    if (found != stated)
        FAIL(err, ERR_INTERNAL, "has %s = %" PRId64 ", where the catalogue has %" PRId64, name,
             found, stated);
    return true;
}

static bool check_recording(const EventFile *file, const json_t *document, Error *err) {
    if (event_file_clip_count(file) == 0 || event_file_label_count(file) > 0)
        FAIL(err, ERR_INTERNAL, "is not a recording's");
    const EventClip *clip = event_file_clip(file, 0);
    return agrees(document, "events", (int64_t)clip->events, err) &&
           agrees(document, "on_events", (int64_t)clip->on_events, err) &&
           agrees(document, "t_first_us", clip->t_first_us, err) &&
           agrees(document, "t_last_us", clip->t_last_us, err) &&
           agrees(document, "width", clip->width, err) &&
           agrees(document, "height", clip->height, err) && check_clip(file, 0, err);
}

static bool is_listed(const json_t *document, const char *list, const char *name) {
    const json_t *names = json_object_get(document, list);
    // They are in the order of their bytes.
    for (size_t low = 0, high = json_array_size(names); name && low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name, json_string_value(json_array_get(names, middle)) ?: "");
        if (order == 0)
            return true;
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    return !name;
}

static bool check_dataset(const EventFile *file, const json_t *document, Error *err) {
    size_t clips = event_file_label_count(file);
    uint64_t events = 0;
    uint32_t width = 0, height = 0;
    for (size_t i = 0; i < clips; i++) {
        ClipLabel label = event_file_label(file, i);
        if (!is_listed(document, "classes", label.class_name) ||
            !is_listed(document, "splits", label.split))
            FAIL(err, ERR_INTERNAL, "has a class or a split that the catalogue lacks");
        TRY(check_clip(file, label.clip, err));
        const EventClip *clip = event_file_clip(file, label.clip);
        events += clip->events;
        width = MAX(width, clip->width);
        height = MAX(height, clip->height);
    }
    return agrees(document, "clips", (int64_t)clips, err) &&
           agrees(document, "events", (int64_t)events, err) &&
           agrees(document, "width", width, err) && agrees(document, "height", height, err);
}

bool check_event_file(const char *path, const json_t *document, Error *err) {
    AUTO(event_file_close) EventFile *file = event_file_open(path, err);
    if (!file)
        FAIL(err, err->code, "does not open (%s)", err->detail);
    return json_object_get(document, "clips") ? check_dataset(file, document, err)
                                              : check_recording(file, document, err);
}
