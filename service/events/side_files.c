#include "service/events/side_files.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "service/events/formats.h"

// Lists are in lower case, with each word between slashes.
static const char LITTER_FOLDERS[] =
    "/__macosx/.appledouble/.spotlight-v100/.fseventsd/.trash/.trashes/$recycle.bin/"
    "system volume information/@eadir/.git/.svn/.hg/.ipynb_checkpoints/__pycache__/";
static const char LITTER_FILES[] = "/thumbs.db/ehthumbs.db/desktop.ini/icon%0d/";
static const char TEXT_EXTENSIONS[] = "//.txt/.csv/.tsv/";
static const char TEXT_SIDE_STEMS[] =
    "/read_me/read "
    "me/read-me/license/licence/copying/changelog/citation/notes/errata/labels/classes/annotations/"
    "metadata/"
    "calib/imu/groundtruth/images/depthmaps/timestamps/exposure_timestamps/"
    "forward_timestamps/backward_timestamps/";
static const char OTHER_EXTENSIONS[] =
    "/.md/.rst/.pdf/.doc/.docx/.xlsx/.html/.json/.xml/.yaml/.yml/.py/.m/.sh/.ipynb/.md5/.sha256/"
    ".png/.jpg/.jpeg/.gif/.bmp/.tif/.tiff/.avi/.mp4/.bias/.tmp_index/"
    ".pptx/.odt/.ods/.pt/.pth/.ckpt/";
// Their content is that of a recording, which would then be in the dataset twice.
static const char *const COPY_PATTERNS[] = {"*~",     "*.bak",     "*.orig",     "*.orig.bag",
                                            "*.part", "*.partial", "*.filepart", "*.crdownload"};
static const char RECORDING_EXTENSIONS[] =
    "/.raw/.dat/.aedat/.aedat2/.aedat3/.aedat4/.bin/.bs2/.es/.npy/.npz/.h5/.hdf5/.mat/.bag/";
static const char *const SIDE_PATTERNS[] = {"readme",         "readme.*",        "readme*.txt",
                                            "*_labels.csv",   "*_bbox.npy",      "annotation_*.bin",
                                            "rectify_map.h5", "rectify_maps.h5", "labels.npy",
                                            "timestamps.npy", "tracks.npy"};

static bool is_listed(const char *list, const char *word, size_t length) {
    char key[32] = "/";
    TRY(length + 3 <= sizeof key);
    for (size_t i = 0; i < length; i++)
        key[i + 1] = (char)tolower((unsigned char)word[i]);
    key[length + 1] = '/';
    return strstr(list, key);
}

// With its dot; "" if there is none.
static const char *extension_of(const char *name) {
    const char *dot = strrchr(entry_base_name(name), '.');
    return dot ? dot : "";
}

static bool has_extension(const char *name, const char *list) {
    const char *extension = extension_of(name);
    return is_listed(list, extension, strlen(extension));
}

static bool is_litter(const char *name) {
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1)
        if (is_listed(LITTER_FOLDERS, name, (size_t)(slash - name)) ||
            strncmp(name, ".Trash-", strlen(".Trash-")) == 0)
            return true;
    return name[0] == '.' || is_listed(LITTER_FILES, name, strlen(name));
}

static bool matches_any(const char *name, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool is_side_file(const char *base_name) {
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.*s", (int)packing_stem_length(base_name), base_name);
    size_t stem_length = strlen(name) - strlen(extension_of(name));
    return matches_any(name, SIDE_PATTERNS, COUNT_OF(SIDE_PATTERNS)) ||
           has_extension(name, OTHER_EXTENSIONS) ||
           (has_extension(name, TEXT_EXTENSIONS) && is_listed(TEXT_SIDE_STEMS, name, stem_length));
}

// Whether the path matches from any of its folders on, so that wrapping folders do not matter.
static bool is_included(const char *name, const char *pattern, bool *named) {
    bool matched = false;
    for (const char *tail = name; tail;
         tail = strchr(tail, '/'), tail = tail ? tail + 1 : nullptr) {
        *named |= strcmp(pattern, tail) == 0;
        matched |= fnmatch(pattern, tail, 0) == 0;
    }
    return matched || *named;
}

const char *side_file_reason(const Entry *entry, const ImportOptions *options) {
    bool named = false;
    if (is_litter(entry->name))
        return "litter of a file system or a tool";
    if (options->include && !is_included(entry->name, options->include, &named))
        return "not matched by \"include\"";
    if (entry->kind == ENTRY_SPECIAL)
        return "a device, a pipe or a link that leads nowhere";
    if (!named && is_side_file(entry_base_name(entry->name)))
        return "a read-me or side file";
    if (!named && matches_any(entry->name, COPY_PATTERNS, COUNT_OF(COPY_PATTERNS)))
        return "a backup or an unfinished download";
    return nullptr;
}

bool side_file_looks_like_recording(const Content *content, const ImportOptions *options) {
    if (content->packing != PACKING_NONE || has_extension(content->name, RECORDING_EXTENSIONS))
        return true;
    // Without the name, which would make a recording of every .txt file.
    return formats_match(content->head, "") != MATCH_NO ||
           (options->format && memchr(content->head.data, 0, content->head.size));
}
