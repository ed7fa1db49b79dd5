#include "service/archives/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "common/text.h"

enum { FILE_BLOCK_BYTES = 1 << 16 };

struct Archive {
    struct archive *reader;
    Packing packing;
    Unpacking *unpacking;
    Source *input;
    size_t lent_bytes; // of the input, which libarchive may still be reading
    locale_t utf8;     // libarchive converts names to the thread's character set
    bool broken;       // nothing more can be read, because of `failure`
    Error failure;
};

static la_ssize_t lend_input(struct archive *, void *context, const void **data) {
    Archive *archive = context;
    source_consume(archive->input, archive->lent_bytes);
    Bytes bytes = {};
    archive->broken = archive->broken || !source_peek(archive->input, &bytes, 1, &archive->failure);
    archive->lent_bytes = bytes.size;
    *data = bytes.data;
    return archive->broken ? ARCHIVE_FATAL : (la_ssize_t)bytes.size;
}

static bool refuse(Archive *archive, la_ssize_t status, Error *err) {
    const char *name = packing_name(archive->packing), *why = archive_error_string(archive->reader);
    why = why ? why : "it cannot be decoded";
    if (archive->broken) {
        *err = archive->failure;
    } else if (archive_format(archive->reader) != 0 && // without one, the next call crashes
               archive_read_has_encrypted_entries(archive->reader) > 0) {
        error_set(err, ERR_UNREADABLE, "the %s is encrypted; pack it again without a password",
                  name);
        status = ARCHIVE_FATAL;
    } else if (strcasestr(why, "unsupported") || strcasestr(why, "not supported")) {
        error_set(err, ERR_UNREADABLE, "the %s cannot be read (%s); pack it again as a tar archive",
                  name, why);
    } else {
        error_set(err, ERR_UNREADABLE, "the %s is damaged or cut off (%s)", name, why);
    }
    // A zip's entries stand alone, so the others can be read after a damaged one.
    if (status == ARCHIVE_FATAL || archive->packing != PACKING_ZIP) {
        archive->broken = true;
        archive->failure = *err;
    }
    return false;
}

// Only the one decoder is enabled. A filter answers ARCHIVE_WARN if it would run a program.
static bool enable_decoder(struct archive *reader, Packing packing) {
    static int (*const enable[])(struct archive *) = {
        [PACKING_XZ] = archive_read_support_filter_xz,
        [PACKING_ZSTD] = archive_read_support_filter_zstd,
        [PACKING_BZIP2] = archive_read_support_filter_bzip2,
        [PACKING_TAR] = archive_read_support_format_tar,
        [PACKING_ZIP] = archive_read_support_format_zip_seekable,
        [PACKING_7Z] = archive_read_support_format_7zip,
    };
    TRY(enable[packing](reader) == ARCHIVE_OK);
    // Going on past the end mark finds joined archives, and reaches the checksum of a compression.
    if (packing == PACKING_TAR)
        return archive_read_set_options(reader, "read_concatenated_archives") == ARCHIVE_OK;
    return packing_is_archive(packing) || archive_read_support_format_raw(reader) == ARCHIVE_OK;
}

static bool start(Archive *archive, Error *err) {
    int status;
    if (archive->packing == PACKING_ZIP || archive->packing == PACKING_7Z) { // the index is last
        const char *path = source_as_file(archive->input, err);
        TRY(path);
        status = archive_read_open_filename(archive->reader, path, FILE_BLOCK_BYTES);
    } else {
        status = archive_read_open(archive->reader, archive, nullptr, lend_input, nullptr);
    }
    // Bytes that the decoder does not know pass through as they are, and would be peeled again.
    if (status == ARCHIVE_OK && !packing_is_archive(archive->packing) &&
        archive_filter_code(archive->reader, 0) == ARCHIVE_FILTER_NONE)
        FAIL(err, ERR_UNREADABLE, "the %s is damaged or cut off (its header is invalid)",
             packing_name(archive->packing));
    struct archive_entry *stream;
    if (status == ARCHIVE_OK && !packing_is_archive(archive->packing))
        status = archive_read_next_header(archive->reader, &stream);
    return status == ARCHIVE_OK || refuse(archive, status, err);
}

Archive *archive_open(Source *input, Packing packing, Unpacking *unpacking, Error *err) {
    AUTO(archive_close) Archive *archive = NEW(Archive, err);
    TRY(archive);
    *archive = (Archive){archive_read_new(), packing, unpacking, input, .broken = false};
    if (packing_is_archive(packing) &&
        !(archive->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)))
        FAIL_ERRNO(err, "cannot load the locale C.UTF-8");
    if (!archive->reader || !enable_decoder(archive->reader, packing))
        FAIL(err, ERR_INTERNAL, "this build of libarchive cannot read a %s", packing_name(packing));
    TRY(start(archive, err));
    return TAKE(archive);
}

void archive_close(Archive *archive) {
    if (!archive)
        return;
    archive_read_free(archive->reader);
    if (archive->utf8)
        freelocale(archive->utf8);
    free(archive);
}

bool archive_next_bytes(void *context, uint8_t *data, size_t *size, Error *err) {
    Archive *archive = context;
    la_ssize_t n =
        archive->broken ? ARCHIVE_FATAL : archive_read_data(archive->reader, data, *size);
    if (n < 0)
        return refuse(archive, n, err);
    *size = (size_t)n;
    // A tar's entries were counted as it was decompressed, and cannot exceed what they declare.
    return archive->packing == PACKING_TAR ||
           unpacking_add_bytes(&archive->unpacking->unpacked_bytes, *size, err);
}

typedef struct {
    struct archive_entry *entry; // Null at the end
    const char *path, *hard_link, *symbolic_link;
} Header;

static int read_header(const Archive *archive, Header *header) {
    locale_t before = uselocale(archive->utf8);
    struct archive_entry *entry;
    int status = archive_read_next_header(archive->reader, &entry);
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN) // of a name's encoding, or an attribute
        *header = (Header){entry, archive_entry_pathname(entry), archive_entry_hardlink(entry),
                           archive_entry_symlink(entry)};
    uselocale(before);
    return status;
}

static bool next_header(Archive *archive, Header *header, Error *err) {
    *header = (Header){};
    int status = archive->broken ? ARCHIVE_FATAL : read_header(archive, header);
    if (archive->broken || (status != ARCHIVE_EOF && !header->path))
        return refuse(archive, status, err);
    if (status == ARCHIVE_EOF && archive->packing == PACKING_TAR &&
        archive_filter_bytes(archive->reader, 0) == archive_read_header_position(archive->reader))
        FAIL(err, ERR_UNREADABLE, "the tar archive is cut off: it lacks the mark of its end");
    return true;
}

static char *link_target(const Header *header, const char *name, Error *err) {
    if (header->hard_link)
        return entry_clean_name(header->hard_link, err);
    int folder_length = header->symbolic_link[0] == '/' ? 0 : (int)(entry_base_name(name) - name);
    AUTO(free) char *path = text_format(err, "%.*s%s", folder_length, name, header->symbolic_link);
    return path ? entry_clean_name(path, err) : nullptr;
}

static bool visit_header(Archive *archive, const Header *header, EntryVisit *visit, void *context,
                         Error *err) {
    Unpacking *unpacking = archive->unpacking;
    mode_t type = archive_entry_filetype(header->entry);
    if (type == AE_IFDIR || (*header->path && strchr("/\\", strchr(header->path, '\0')[-1])))
        return unpacking_add_entry(&unpacking->folders, err);
    TRY(unpacking_add_entry(&unpacking->files, err));
    TRY(unpacking_add_bytes(&unpacking->declared_bytes, (uint64_t)archive_entry_size(header->entry),
                            err));
    AUTO(free) char *name = entry_clean_name(header->path, err);
    TRY(name);
    if (header->hard_link || header->symbolic_link) {
        AUTO(free) char *target = link_target(header, name, err);
        return target && visit(context, &(Entry){ENTRY_LINK, name, target, nullptr}, err);
    }
    if (type != AE_IFREG)
        return visit(context, &(Entry){ENTRY_SPECIAL, name, nullptr, nullptr}, err);
    AUTO(source_close) Source *source =
        source_create(archive_next_bytes, archive, unpacking->scratch, err);
    TRY(source);
    if (visit(context, &(Entry){ENTRY_FILE, name, nullptr, source}, err))
        return true;
    if (archive->broken) { // no option for one file would help
        *err = archive->failure;
        error_add_context(err, "at \"%.200s\"", name);
    }
    return false;
}

bool archive_walk(Archive *archive, EntryVisit *visit, void *context, Error *err) {
    for (;;) {
        Header header;
        TRY(next_header(archive, &header, err));
        if (!header.entry)
            return true;
        TRY(visit_header(archive, &header, visit, context, err));
    }
}
