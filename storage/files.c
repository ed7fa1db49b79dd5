#include "storage/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <gnutls/crypto.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"

bool file_write(int fd, const void *data, size_t size, const char *what, Error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (n < 0)
            FAIL_ERRNO(err, "cannot write %s", what);
        done += (size_t)n;
    }
    return true;
}

void file_reserve(int fd, uint64_t bytes) {
    fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_CUR), (off_t)bytes);
}

void file_release_reserve(int fd) {
    struct stat info;
    if (fstat(fd, &info) == 0 && info.st_blocks * S_BLKSIZE > info.st_size + info.st_blksize)
        (void)!ftruncate(fd, info.st_size);
}

bool file_read_at(void *data, size_t size, int fd, uint64_t offset, const char *what, Error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t n =
            TEMP_FAILURE_RETRY(pread(fd, (char *)data + done, size - done, (off_t)(offset + done)));
        if (n < 0)
            FAIL_ERRNO(err, "cannot read %s", what);
        if (n == 0)
            FAIL(err, ERR_INTERNAL, "%s is cut short", what);
        done += (size_t)n;
    }
    return true;
}

bool file_save(const char *path, const void *data, size_t size, const char *what, Error *err) {
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot create %s", what);
    return file_write(fd, data, size, what, err);
}

bool file_publish(const char *folder, const char *name, const char *text, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/%s", folder, name);
    AUTO(free) char *draft = text_format(err, "%s/%s.new", folder, name);
    TRY(path && draft);
    unlink(draft);
    AUTO(close) int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot create %s", name);
    TRY(file_write(fd, text, strlen(text), name, err));
    if (fsync(fd) != 0 || rename(draft, path) != 0)
        FAIL_ERRNO(err, "cannot write %s", name);
    return file_sync(folder, name, err);
}

bool file_copy(const char *path, int from_fd, uint64_t *bytes, const char *what, Error *err) {
    enum { STEP = 1 << 30 };
    unlink(path);
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        FAIL_ERRNO(err, "cannot create the copy of %s", what);
    // The first call clones where it can, but does not cross file systems; the second does.
    ssize_t n;
    while ((n = copy_file_range(from_fd, nullptr, fd, nullptr, STEP, 0)) > 0 ||
           (n = sendfile(fd, from_fd, nullptr, STEP)) > 0)
        *bytes += (uint64_t)n;
    if (n < 0 || fsync(fd) != 0)
        FAIL_ERRNO(err, "cannot copy %s", what);
    return true;
}

bool file_make_folder(const char *path, const char *what, Error *err) {
    struct stat info;
    if (stat(path, &info) == 0) {
        if (!S_ISDIR(info.st_mode))
            FAIL(err, ERR_INVALID, "cannot create %s: a file is in the way", what);
        return true;
    }
    if (errno != ENOENT)
        FAIL_ERRNO(err, "cannot create %s", what);
    AUTO(free) char *copy = text_format(err, "%s", path);
    TRY(copy);
    const char *parent = dirname(copy);
    TRY(file_make_folder(parent, what, err));
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        FAIL_ERRNO(err, "cannot create %s", what);
    return file_sync(parent, what, err);
}

static int is_entry(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

bool file_folder_is_empty(const char *path) {
    AUTO(closedir) DIR *folder = opendir(path);
    TRY(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        TRY(!is_entry(entry));
    return true;
}

json_t *file_list(const char *path, const char *what, Error *err) {
    AUTO(free) struct dirent **entries = nullptr;
    int count = scandir(path, &entries, is_entry, alphasort);
    if (count < 0 && errno != ENOENT)
        FAIL_ERRNO(err, "cannot list %s", what);
    json_auto_t *names = json_array();
    for (int i = 0; i < count; i++) {
        if (json_array_append_new(names, json_string_nocheck(entries[i]->d_name)) != 0)
            json_decref(TAKE(names));
        free(entries[i]);
    }
    return json_made(TAKE(names), err);
}

bool file_sync(const char *path, const char *what, Error *err) {
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) != 0)
        FAIL_ERRNO(err, "cannot sync %s", what);
    return true;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) {
    remove(path);
    return 0;
}

void file_remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

uint64_t file_free_space(const char *path) {
    struct statvfs info;
    if (statvfs(path, &info) != 0)
        return 0;
    // A file system that states no size, as some FUSE and memory ones do, is not full.
    return info.f_blocks == 0 ? INT64_MAX : (uint64_t)info.f_bavail * info.f_frsize;
}

bool file_check_room(const char *path, const char *what, Error *err) {
    if (file_free_space(path) < SPARE_DISK_BYTES)
        FAIL(err, ERR_NO_SPACE,
             "the disk is full, with no room for %s; free some space and try again", what);
    return true;
}

void sha256_to_hex(char hex[SHA256_HEX_SIZE], const unsigned char digest[32]) {
    size_t size = SHA256_HEX_SIZE;
    gnutls_hex_encode(&(gnutls_datum_t){(unsigned char *)digest, 32}, hex, &size);
}

bool sha256_of(char hex[SHA256_HEX_SIZE], const void *data, size_t size, Error *err) {
    unsigned char digest[32];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, data, size, digest) != 0)
        FAIL(err, ERR_INTERNAL, "cannot compute a SHA-256");
    sha256_to_hex(hex, digest);
    return true;
}

bool file_sha256(char hex[SHA256_HEX_SIZE], uint64_t *bytes, const char *path, Error *err) {
    enum { BLOCK = 1 << 17 };
    AUTO(free) char *block = allocate(BLOCK, 1, err);
    TRY(block);
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    gnutls_hash_hd_t hash;
    if (fd < 0 || gnutls_hash_init(&hash, GNUTLS_DIG_SHA256) != 0)
        FAIL_ERRNO(err, "cannot open a file to hash it");
    ssize_t n;
    for (*bytes = 0; (n = TEMP_FAILURE_RETRY(read(fd, block, BLOCK))) > 0; *bytes += (uint64_t)n)
        gnutls_hash(hash, block, (size_t)n);
    unsigned char digest[32];
    gnutls_hash_deinit(hash, digest);
    if (n < 0)
        FAIL_ERRNO(err, "cannot read a file to hash it");
    sha256_to_hex(hex, digest);
    return true;
}

char *file_last_words(char *text, size_t size, int fd) {
    off_t start = lseek(fd, 0, SEEK_END) - (off_t)(size - 1);
    ssize_t length = pread(fd, text, size - 1, MAX(start, 0));
    text[MAX(length, 0)] = '\0';
    for (ssize_t n = length; n > 0; n--)
        if (text[n - 1] == '\n')
            text[n - 1] = text[n] ? ' ' : '\0';
    return text;
}
