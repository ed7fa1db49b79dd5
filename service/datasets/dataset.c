#include "service/datasets/dataset.h"

#include <string.h>

#include "common/text.h"
#include "service/datasets/inventory.h"
#include "service/datasets/layout.h"
#include "service/datasets/warnings.h"

enum { MAX_LISTED = 1000 };

// Damaged files come first, so that litter cannot crowd them out.
static json_t *list_skipped(const Inventory *inventory) {
    json_t *list = json_array();
    for (Fate fate = FATE_DAMAGED; fate <= FATE_SKIPPED; fate++)
        for (size_t i = 0; i < inventory->items.count && json_array_size(list) < MAX_LISTED; i++) {
            const Item *item = &inventory->items.items[i];
            if (item->fate == fate)
                json_array_append_new(
                    list, json_pack("{ssss}", "name", item->name, "reason", item->reason));
        }
    return list;
}

static bool refuse_empty(const json_t *skipped, Error *err) {
    const json_t *first = json_array_get(skipped, 0);
    if (!first)
        FAIL(err, ERR_NO_EVENTS, "the dataset holds no files, and so no recordings");
    FAIL(err, ERR_NO_EVENTS,
         "the dataset holds no recordings; every file was skipped, such as \"%.200s\": %.400s",
         json_text_at(first, "name"), json_text_at(first, "reason"));
}

static bool write_label(EventWriter *writer, const Item *item, const Placement *placement,
                        json_t *classes, json_t *splits, Error *err) {
    AUTO(free) char *class_name = nullptr;
    if (placement->class_name)
        TRY(class_name =
                text_format(err, "%.*s", (int)placement->class_length, placement->class_name));
    if ((class_name && json_object_set(classes, class_name, json_true()) != 0) ||
        (placement->split && json_object_set(splits, placement->split, json_true()) != 0))
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    ClipLabel label = {item->clip, item->name, class_name, placement->split, NO_TIME, NO_TIME};
    return event_writer_label(writer, &label, err);
}

json_t *dataset_import(EventWriter *writer, const char *path, const DatasetOptions *options,
                       const char *scratch, Error *err) {
    TRY(layout_check(options->layout, err));
    AUTO(inventory_free) Inventory *inventory = inventory_take(writer, path, options, scratch, err);
    TRY(inventory);
    const Item *items = inventory->items.items, *end = items + inventory->items.count;
    AUTO(free) Placement *placements = allocate(inventory->items.count, sizeof(Placement), err);
    TRY(placements);
    size_t clips = 0;
    for (const Item *item = items; item < end; item++)
        if (item->fate == FATE_CLIP)
            placements[clips++].name = item->name;
    json_auto_t *skipped = list_skipped(inventory);
    TRY(clips > 0 || refuse_empty(skipped, err));
    TRY(layout_apply(placements, clips, options->layout, err));

    json_auto_t *classes = json_object(), *splits = json_object();
    uint64_t events = 0;
    uint32_t width = 0, height = 0;
    const Placement *placement = placements;
    for (const Item *item = items; item < end; item++) {
        if (item->fate != FATE_CLIP)
            continue;
        TRY(write_label(writer, item, placement++, classes, splits, err));
        events += item->events;
        width = MAX(width, item->width);
        height = MAX(height, item->height);
    }
    return json_made(json_pack("{sI so so sI si si sO sI so}", "clips", (json_int_t)clips,
                               "classes", json_sorted_keys(classes), "splits",
                               json_sorted_keys(splits), "events", (json_int_t)events, "width",
                               (int)width, "height", (int)height, "skipped", skipped,
                               "skipped_count", (json_int_t)(inventory->items.count - clips),
                               "warnings", warnings_summary(inventory->warnings, err)),
                     err);
}
