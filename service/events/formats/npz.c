// NumPy's .npz: a zip with one .npy for each array. Each cursor unpacks its entry on its own, so
// that columns are read side by side with no copy on disk.
#include <archive.h>
#include <archive_entry.h>
#include <strings.h>

#include "service/events/formats.h"
#include "service/events/formats/npy_stream.h"

enum { BLOCK_BYTES = 1 << 16, SUFFIX_LENGTH = sizeof ".npy" - 1 };
// In the header of a zip's entry.
enum { DATE_AT = 12, NAME_LENGTH_AT = 26, NAME_AT = 30, EARLIEST_DATE = 1 << 5 | 1 };

typedef struct {
    NpyStream stream; // first, so that an entry is a cursor for npy_stream_next()
    struct archive *zip;
    Source *source;
} Entry;

static void entry_close(void *cursor) {
    Entry *entry = cursor;
    if (entry->source)
        source_close(entry->source);
    archive_read_free(entry->zip);
    free(entry);
}
DEFINE_AUTO(Entry, entry_close)

static bool refuse_zip(struct archive *zip, Error *err) {
    const char *cause = archive_error_string(zip);
    FAIL(err, ERR_UNREADABLE, "the .npz is damaged or cut short: %.200s", cause ? cause : "");
}

static Entry *zip_open(const char *path, Error *err) {
    AUTO(entry_close) Entry *entry = NEW(Entry, err);
    TRY(entry);
    if (!(entry->zip = archive_read_new()))
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    archive_read_support_format_zip_seekable(entry->zip);
    if (archive_read_open_filename(entry->zip, path, BLOCK_BYTES) != ARCHIVE_OK)
        LEAVE_AFTER(refuse_zip(entry->zip, err));
    return TAKE(entry);
}

static bool has_suffix(const char *name, size_t length, const char *suffix) {
    return length >= SUFFIX_LENGTH &&
           strncasecmp(name + length - SUFFIX_LENGTH, suffix, SUFFIX_LENGTH) == 0;
}

// Goes to the next .npy, and gives its name, or null at the end.
static bool next_array(const char **name, struct archive *zip, Error *err) {
    do {
        struct archive_entry *header;
        int status = archive_read_next_header(zip, &header);
        *name = nullptr;
        if (status == ARCHIVE_EOF)
            return true;
        if (status < ARCHIVE_WARN)
            return refuse_zip(zip, err);
        *name = archive_entry_pathname(header);
    } while (!*name || !has_suffix(*name, strlen(*name), ".npy") || strstr(*name, "__MACOSX/"));
    return true;
}

static bool read_entry(void *zip, uint8_t *data, size_t *size, Error *err) {
    la_ssize_t count = archive_read_data(zip, data, *size);
    *size = (size_t)count;
    return count >= 0 || refuse_zip(zip, err);
}

static void *entry_open(void *file, const Array *array, uint64_t first, Error *err) {
    AUTO(entry_close) Entry *entry = zip_open(file, err);
    TRY(entry);
    const char *name;
    for (size_t i = 0; i <= array->position; i++)
        TRY(next_array(&name, entry->zip, err));
    TRY(entry->source = source_create(read_entry, entry->zip, nullptr, err));
    entry->stream = (NpyStream){entry->source, array->item_bytes, array->start_byte,
                                array->start_byte + first * array->item_bytes};
    return TAKE(entry);
}

static bool list_entry(Arrays *arrays, struct archive *zip, const char *name, Error *err) {
    Array *array = arrays_add(arrays, "", name, err);
    TRY(array);
    array->path[strlen(array->path) - SUFFIX_LENGTH] = '\0';
    AUTO(source_close) Source *source = source_create(read_entry, zip, nullptr, err);
    NpyStream stream;
    if (!source || !npy_stream_begin(&stream, array, source, err))
        FAIL_CONTEXT(err, "%.200s", array->path);
    array->start_byte = stream.header_bytes;
    return true;
}

static bool read_npz(const Reading *reading, Error *err) {
    static const ArrayAccess access = {entry_open, npy_stream_next, entry_close, nullptr};
    const char *path = source_as_file(reading->source, err), *name;
    TRY(path);
    AUTO(arrays) Arrays arrays = {.access = &access, .file = (void *)path};
    AUTO(entry_close) Entry *listing = zip_open(path, err);
    TRY(listing && next_array(&name, listing->zip, err));
    while (name)
        TRY(list_entry(&arrays, listing->zip, name, err) && next_array(&name, listing->zip, err));
    return arrays_read(&arrays, reading, err);
}

// A zip of whole .npy recordings begins as a .npz does. NumPy gives its entries no date, though,
// and a column's name is no recording's.
static Match probe_npz(Bytes head, const char *name) {
    if (head.size < NAME_AT || !bytes_start_with(head, "PK\3\4"))
        return MATCH_NO;
    const char *first = (const char *)head.data + NAME_AT;
    size_t length = LOAD(uint16_t, head.data + NAME_LENGTH_AT);
    if (length > head.size - NAME_AT || !has_suffix(first, length, ".npy"))
        return MATCH_NO;
    if (has_suffix(name, strlen(name), ".npz"))
        return MATCH_SIGNATURE;
    if (memchr(first, '/', length))
        return MATCH_NO;
    length -= SUFFIX_LENGTH;
    bool is_column = column_label(first, length).role != ROLE_NONE;
    for (size_t i = 0; i < length; i++)
        is_column &= first[i] < '0' || first[i] > '9'; // "t1" and "t2" are trials
    bool undated = LOAD(uint16_t, head.data + DATE_AT) == EARLIEST_DATE;
    return is_column || (undated && !has_suffix(name, strlen(name), ".zip")) ? MATCH_SIGNATURE
                                                                             : MATCH_NO;
}

const Format format_npz = {.name = "npz", .probe = probe_npz, .read = read_npz};
