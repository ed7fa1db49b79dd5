#include "service/datasets/layout.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"

enum { NONE = -1 };

typedef struct {
    const char *text;
    int length;
} Part;

static bool part_is(Part part, const char *word) {
    return strlen(word) == (size_t)part.length &&
           strncasecmp(part.text, word, (size_t)part.length) == 0;
}

static int depth_of(const char *name) {
    int depth = 0;
    for (; (name = strchr(name, '/')); name++)
        depth++;
    return depth;
}

// Levels count from 0, and this one exists.
static Part folder_at(const char *name, int level) {
    while (level-- > 0)
        name = strchr(name, '/') + 1;
    return (Part){name, (int)strcspn(name, "/")};
}

// "Train", or the same with a word that adds nothing, as in "train_set" and "TestData".
static const char *plain_split(Part folder) {
    static const char *const spellings[][2] = {
        {"train", "train"},  {"training", "train"}, {"val", "val"},   {"valid", "val"},
        {"validate", "val"}, {"validation", "val"}, {"test", "test"}, {"testing", "test"},
    };
    static const char *const endings[] = {"", "set", "data", "dataset", "split"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        int length = (int)strlen(spellings[i][0]);
        if (length > folder.length || !part_is((Part){folder.text, length}, spellings[i][0]))
            continue;
        length += length + 1 < folder.length && strchr("_- ", folder.text[length]);
        for (size_t k = 0; k < COUNT_OF(endings); k++)
            if (part_is((Part){folder.text + length, folder.length - length}, endings[k]))
                return spellings[i][1];
    }
    return nullptr;
}

const char *split_named(const char *name) {
    return plain_split((Part){name, (int)strlen(name)});
}

// Also "n-cars_train", "ibmGestureTrain" and "train_a". A class can be named so: "bullet_train".
static const char *split_of(Part folder) {
    const char *text = folder.text, *split = plain_split(folder);
    for (int at = 1; !split && at < folder.length; at++)
        if (strchr("_-. ", text[at - 1]) ||
            (islower((unsigned char)text[at - 1]) && isupper((unsigned char)text[at])))
            split = plain_split((Part){text + at, folder.length - at});
    if (!split && folder.length > 2 && strchr("_-", text[folder.length - 2]))
        split = plain_split((Part){text, folder.length - 2});
    return split;
}

// How many folders all the clips share, and the least and the most that one has.
typedef struct {
    int shared, least, most;
    const char *shallowest, *deepest;
} Shape;

static Shape shape_of(const Placement *clips, size_t count) {
    const char *first = clips[0].name;
    Shape shape = {.least = INT32_MAX, .most = NONE};
    size_t common = strlen(first);
    for (size_t i = 0; i < count; i++) {
        const char *name = clips[i].name;
        size_t same = 0;
        while (same < common && name[same] == first[same])
            same++;
        common = same;
        int depth = depth_of(name);
        if (depth < shape.least)
            shape.least = depth, shape.shallowest = name;
        if (depth > shape.most)
            shape.most = depth, shape.deepest = name;
    }
    shape.shared = depth_of(first) - depth_of(first + common);
    return shape;
}

static bool place(Placement *clip, int split_level, int class_level, Error *err) {
    if (class_level != NONE) {
        Part folder = folder_at(clip->name, class_level);
        clip->class_name = folder.text;
        clip->class_length = (size_t)folder.length;
    }
    if (split_level == NONE)
        return true;
    Part folder = folder_at(clip->name, split_level);
    if (!(clip->split = split_of(folder)))
        FAIL(err, ERR_INVALID,
             "\"layout\" takes the folder \"%.*s\" of \"%.200s\" for a split, but the splits are "
             "train, val and test; change \"layout\", or leave that folder out with \"include\"",
             MIN(folder.length, 80), folder.text, clip->name);
    return true;
}

typedef enum { LEVEL_CLASSES, LEVEL_SPLITS, LEVEL_EITHER } LevelKind;

static LevelKind level_kind(const Placement *clips, size_t count, int level) {
    const char *first = split_of(folder_at(clips[0].name, level));
    bool all = true, any_plain = false, several = false;
    for (size_t i = 0; i < count; i++) {
        Part folder = folder_at(clips[i].name, level);
        const char *split = split_of(folder);
        all &= split != nullptr;
        any_plain |= split && plain_split(folder);
        several |= split && first && strcmp(split, first) != 0;
    }
    if (all && several)
        return LEVEL_SPLITS;
    return all || any_plain ? LEVEL_EITHER : LEVEL_CLASSES;
}

#define SET_LAYOUT "; set \"layout\" to what they mean, such as "

// Folders that all clips share only wrap them, unless one of the last is named as a split.
static bool infer(int *split_level, int *class_level, const Placement *clips, size_t count,
                  Error *err) {
    Shape shape = shape_of(clips, count);
    if (shape.least != shape.most)
        FAIL(err, ERR_AMBIGUOUS,
             "the recordings lie at different depths of folders, as \"%.200s\" and \"%.200s\" "
             "do" SET_LAYOUT "class/*, split/*, split/class/* or flat, or choose with \"include\"",
             shape.shallowest, shape.deepest);
    const char *name = clips[0].name;
    int last = shape.most - 1, varying = shape.most - shape.shared;
    if (last < 0)
        return true;
    LevelKind inner = varying > 0 ? level_kind(clips, count, last) : LEVEL_CLASSES;
    bool under_split = last > 0 && (varying > 1 ? level_kind(clips, count, last - 1) == LEVEL_SPLITS
                                                : split_of(folder_at(name, last - 1)) != nullptr);
    if (varying > 2 || (varying == 2 && (!under_split || inner == LEVEL_SPLITS)))
        FAIL(
            err, ERR_AMBIGUOUS,
            "the folders of \"%.200s\" and the other recordings are not [split/][class/]" SET_LAYOUT
            "class/split, split/class, class/*, */class, split/class/* or flat",
            name);
    if (inner == LEVEL_EITHER && !under_split)
        FAIL(err, ERR_AMBIGUOUS,
             "the folders that hold \"%.200s\" and the other recordings could be splits or "
             "classes" SET_LAYOUT "class, split or flat, or choose with \"include\"",
             name);
    if (inner == LEVEL_SPLITS || (varying == 0 && plain_split(folder_at(name, last))) ||
        (varying == 0 && !under_split && split_of(folder_at(name, last))))
        *split_level = last;
    else if (under_split)
        *split_level = last - 1, *class_level = last;
    else if (varying > 0)
        *class_level = last;
    return true;
}

// The places of a layout's words. Its last `*` stands for any number of folders, others for one.
typedef struct {
    int parts, split, class, stretch;
} Pattern;

static bool parse(Pattern *pattern, const char *layout, Error *err) {
    *pattern = (Pattern){0, NONE, NONE, NONE};
    if (strcasecmp(layout, "flat") == 0)
        return true;
    for (const char *at = layout; *at; at += *at == '/') {
        Part part = {at, (int)strcspn(at, "/")};
        at += part.length;
        if (part_is(part, "file") && !*at)
            break;
        if (part_is(part, "split") && pattern->split == NONE)
            pattern->split = pattern->parts++;
        else if (part_is(part, "class") && pattern->class == NONE)
            pattern->class = pattern->parts++;
        else if (part_is(part, "*"))
            pattern->stretch = pattern->parts++;
        else
            FAIL(err, ERR_INVALID,
                 "\"layout\" must be flat, or split, class and * between slashes, such as "
                 "split/class or class/*, not \"%.80s\"",
                 layout);
    }
    return true;
}

bool layout_check(const char *layout, Error *err) {
    return !layout || parse(&(Pattern){}, layout, err);
}

// Where the words before a `*` begin: under the shared folders, unless they need some of those.
static int head_level(const Pattern *pattern, const Shape *shape) {
    int level = MAX(0, MIN(shape->shared, shape->most - pattern->parts));
    level = MAX(0, MIN(level, shape->least - (pattern->parts - 1)));
    if (pattern->split != NONE && pattern->split < pattern->stretch)
        for (int at = level; at >= 0 && at + pattern->split < shape->least; at--)
            if (split_of(folder_at(shape->shallowest, at + pattern->split)))
                return at;
    return level;
}

static int level_of(const Pattern *pattern, int word, int head, int depth) {
    if (word == NONE)
        return NONE;
    return word < pattern->stretch ? head + word : depth - pattern->parts + word;
}

static bool apply_pattern(Placement *clips, size_t count, const char *layout, Error *err) {
    Pattern pattern;
    TRY(parse(&pattern, layout, err));
    Shape shape = shape_of(clips, count);
    if (shape.least < pattern.parts - (pattern.stretch != NONE))
        FAIL(err, ERR_INVALID,
             "\"layout\" is %.80s, but \"%.200s\" lies in too few folders for that; change "
             "\"layout\", or leave the file out with \"include\"",
             layout, shape.shallowest);
    if (pattern.stretch == NONE && pattern.parts > 0 && shape.least != shape.most)
        FAIL(err, ERR_INVALID,
             "\"layout\" is %.80s, but \"%.200s\" and \"%.200s\" lie at different depths; put a * "
             "into \"layout\" where the depth varies, or choose with \"include\"",
             layout, shape.shallowest, shape.deepest);
    int head = head_level(&pattern, &shape);
    for (size_t i = 0; i < count; i++) {
        int depth = depth_of(clips[i].name);
        TRY(place(&clips[i], level_of(&pattern, pattern.split, head, depth),
                  level_of(&pattern, pattern.class, head, depth), err));
    }
    return true;
}

bool layout_apply(Placement *clips, size_t count, const char *layout, Error *err) {
    if (layout)
        return apply_pattern(clips, count, layout, err);
    int split_level = NONE, class_level = NONE;
    TRY(infer(&split_level, &class_level, clips, count, err));
    for (size_t i = 0; i < count; i++)
        TRY(place(&clips[i], split_level, class_level, err));
    return true;
}
