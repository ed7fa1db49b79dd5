#include "service/datasets/inventory.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/text.h"
#include "service/archives/folder.h"
#include "service/datasets/warnings.h"
#include "service/events/import_archive.h"
#include "service/events/reader.h"
#include "service/events/side_files.h"

typedef struct {
    Inventory *inventory;
    EventWriter *writer;
    const DatasetOptions *options;
    Unpacking unpacking;
} Walk;

void inventory_free(Inventory *inventory) {
    if (!inventory)
        return;
    for (size_t i = 0; i < inventory->items.count; i++) {
        free(inventory->items.items[i].name);
        free(inventory->items.items[i].text);
    }
    free(inventory->items.items);
    json_decref(inventory->warnings);
    free(inventory);
}

// `err` holds why the file could not be read. Succeeds if the dataset goes on without it.
static bool note_damage(const Walk *walk, Item *item, Error *err) {
    if (!import_blames_file(err) || unpacking_is_over(&walk->unpacking))
        FAIL_CONTEXT(err, "\"%.200s\"", item->name);
    if (!walk->options->skip_damaged) {
        Error cause = *err;
        FAIL(err, cause.code, "\"%.200s\": %.500s (skip_damaged=true leaves such files out)",
             item->name, cause.detail);
    }
    item->fate = FATE_DAMAGED;
    item->reason = item->text = text_format(err, "%s", text_printable(err->detail));
    return item->text;
}

static bool read_file(Walk *walk, Item *item, Source *source, Error *err) {
    ImportOptions options = walk->options->import;
    options.include = nullptr; // it names files of the dataset, not of an archive within
    AUTO(content_close) Content *content =
        content_open(source, item->name, PROBE_BYTES, &walk->unpacking, err);
    if (!content)
        return note_damage(walk, item, err);
    if (!side_file_looks_like_recording(content, &options)) {
        item->fate = FATE_UNKNOWN;
        item->reason = content->head.size ? "in no known format" : "empty";
        return true;
    }
    item->clip = event_writer_clip_count(walk->writer);
    json_auto_t *recording = import_content(walk->writer, content, &options, err);
    if (!recording) // what was written of it becomes a clip that no label names
        return note_damage(walk, item, err) &&
               event_writer_end_clip(walk->writer, &(EventClip){}, 1, 1, err);
    item->fate = FATE_CLIP;
    item->events = (uint64_t)json_integer_value(json_object_get(recording, "events"));
    item->width = (uint32_t)json_integer_value(json_object_get(recording, "width"));
    item->height = (uint32_t)json_integer_value(json_object_get(recording, "height"));
    return warnings_add(walk->inventory->warnings, item->name,
                        json_object_get(recording, "warnings"), err);
}

static bool visit(void *context, const Entry *entry, Error *err) {
    Walk *walk = context;
    auto items = &walk->inventory->items;
    size_t position = items->count;
    TRY(PUSH(*items, ((Item){.position = position, .fate = FATE_SKIPPED}), err));
    Item *item = &items->items[position];
    TRY(item->name = text_format(err, "%s", entry->name));
    item->reason = side_file_reason(entry, &walk->options->import);
    if (item->reason)
        return true;
    if (entry->kind == ENTRY_FILE)
        return read_file(walk, item, entry->source, err);
    item->fate = FATE_LINK;
    item->text = text_format(err, "%s", entry->target);
    return item->text;
}

static bool walk_path(Walk *walk, const char *path, Error *err) {
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return folder_walk(path, &walk->unpacking, visit, walk, err);
    AUTO(source_close) Source *source = source_open(path, walk->unpacking.scratch, err);
    TRY(source);
    AUTO(content_close) Content *content =
        content_open(source, "", PROBE_BYTES, &walk->unpacking, err);
    TRY(content);
    if (content->packing == PACKING_NONE)
        FAIL(err, ERR_UNREADABLE,
             "the file is no zip, tar or 7z archive; send a single recording to /v1/recordings");
    return content_walk(content, visit, walk, err);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const Item *)a)->name, ((const Item *)b)->name);
}

static int by_name_and_position(const void *a, const void *b) {
    int order = by_name(a, b);
    return order ? order : ((const Item *)a)->position < ((const Item *)b)->position ? -1 : 1;
}

// The last item of that name, other than `link` itself: tar links a file that it is given twice.
static const Item *target_of(const Inventory *inventory, const Item *link) {
    const Item *items = inventory->items.items;
    size_t low = 0, high = inventory->items.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(items[middle].name, link->text);
        if (order < 0 || (order == 0 && (by_name(&items[middle], link) || &items[middle] < link)))
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && strcmp(items[low - 1].name, link->text) == 0 ? &items[low - 1] : nullptr;
}

// A link to a recording is one more label of the same clip.
static void resolve_link(const Inventory *inventory, Item *link) {
    enum { MAX_HOPS = 8 };
    const Item *target = link;
    for (int hops = 0; target && target->fate == FATE_LINK && hops < MAX_HOPS; hops++)
        target = target_of(inventory, target);
    if (target && target->fate == FATE_CLIP) {
        Item resolved = *target;
        resolved.name = link->name;
        resolved.text = link->text;
        *link = resolved;
    } else {
        link->fate = FATE_SKIPPED;
        link->reason = "a link to something other than a recording of this dataset";
    }
}

typedef struct {
    char text[64];
} Likeness;

// Files are alike if they have the same extension and lie equally deep.
static Likeness likeness_of(const char *name) {
    int depth = 0, stem_length = (int)packing_stem_length(name);
    const char *extension = name + stem_length;
    for (const char *c = name; c < name + stem_length; c++) {
        depth += *c == '/';
        extension = *c == '.' ? c : *c == '/' ? name + stem_length : extension;
    }
    Likeness likeness;
    snprintf(likeness.text, sizeof likeness.text, "%d%.*s", depth,
             (int)(name + stem_length - extension), extension);
    return likeness;
}

// A file in no known format is a damaged recording if it is like the recordings around it.
static bool judge_unknown_files(const Walk *walk, Error *err) {
    Item *items = walk->inventory->items.items, *end = items + walk->inventory->items.count;
    json_auto_t *recordings = json_object();
    for (const Item *item = items; item < end; item++)
        if (item->fate == FATE_CLIP &&
            json_object_set_nocheck(recordings, likeness_of(item->name).text, json_true()) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
    for (Item *item = items; item < end; item++) {
        if (item->fate != FATE_UNKNOWN)
            continue;
        item->fate = FATE_SKIPPED;
        if (json_object_get(recordings, likeness_of(item->name).text)) {
            error_set(err, ERR_UNREADABLE, "the file is %s, but is named like the recordings",
                      item->reason);
            TRY(note_damage(walk, item, err));
        }
    }
    return true;
}

Inventory *inventory_take(EventWriter *writer, const char *path, const DatasetOptions *options,
                          const char *scratch, Error *err) {
    AUTO(inventory_free) Inventory *inventory = NEW(Inventory, err);
    TRY(inventory && (inventory->warnings = json_made(json_object(), err)));
    Walk walk = {inventory, writer, options, {.scratch = scratch}};
    TRY(RESERVE(inventory->items, 1, err) && walk_path(&walk, path, err));
    Item *items = inventory->items.items;
    size_t count = inventory->items.count;
    qsort(items, count, sizeof *items, by_name_and_position);
    for (size_t i = 0; i < count; i++)
        if (items[i].fate == FATE_LINK)
            resolve_link(inventory, &items[i]);
    for (size_t i = 0; i + 1 < count; i++)
        if (by_name(&items[i], &items[i + 1]) == 0) { // as unpacking the archive would
            items[i].fate = FATE_SKIPPED;
            items[i].reason = "replaced by a later file of the same name";
        }
    TRY(judge_unknown_files(&walk, err));
    return TAKE(inventory);
}
