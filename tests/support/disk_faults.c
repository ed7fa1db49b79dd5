// A library to preload into the server, and so into its children, that makes their disk fail.
// It touches only files under the folder that its plan names. disk_faults.py writes the plan.
#undef _FILE_OFFSET_BITS // or the headers would rename each call below to its 64-bit twin
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

// Mapped by every process, so that their calls are counted together.
typedef struct {
    _Atomic int64_t calls, first_failure, last_failure, error_number;
    _Atomic int64_t capacity_bytes; // of the folder; 0 leaves it to the real disk
    char folder[PATH_MAX], failed_call[PATH_MAX];
} Plan;

static Plan *plan;

[[gnu::constructor]] static void map_plan() {
    const char *path = getenv("DISK_FAULTS_PLAN");
    int fd = path ? open(path, O_RDWR) : -1;
    plan = mmap(nullptr, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (plan == MAP_FAILED)
        abort();
    close(fd);
}

static thread_local int64_t used_bytes;

static int64_t taken_bytes(const struct stat *info) {
    return MAX(info->st_size, info->st_blocks * S_BLKSIZE);
}

static int add_size(const char *, const struct stat *info, int kind) {
    used_bytes += kind == FTW_F ? taken_bytes(info) : 0;
    return 0;
}

static int64_t free_bytes() {
    used_bytes = 0;
    ftw(plan->folder, add_size, 8);
    return used_bytes < plan->capacity_bytes ? plan->capacity_bytes - used_bytes : 0;
}

// `end` is the size that the call would give the file at least.
static bool outgrows_disk(const char *path, int64_t end) {
    struct stat info;
    return plan->capacity_bytes && stat(path, &info) == 0 &&
           end - taken_bytes(&info) > free_bytes();
}

static bool path_fails(const char *call, const char *path, int64_t end) {
    if (!plan || strncmp(path, plan->folder, strlen(plan->folder)) != 0)
        return false;
    int64_t number = ++plan->calls;
    if (number == plan->first_failure)
        snprintf(plan->failed_call, sizeof plan->failed_call, "%s %.4000s", call, path);
    bool planned = number >= plan->first_failure && number <= plan->last_failure;
    if (!planned && !outgrows_disk(path, end))
        return false;
    errno = planned ? (int)plan->error_number : ENOSPC;
    return true;
}

static bool fails(const char *call, int fd, int64_t end) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return fd != STDERR_FILENO && readlink(link, path, sizeof path - 1) > 0 &&
           path_fails(call, path, end);
}

static int64_t end_of_write(int fd, size_t size) {
    int before = errno; // a pipe has no offset
    int64_t end = lseek(fd, 0, SEEK_CUR) + (int64_t)size;
    errno = before;
    return end;
}

#define REAL(call) ((typeof(&(call)))dlsym(RTLD_NEXT, #call))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

ssize_t write(int fd, const void *data, size_t size) {
    return fails("write", fd, end_of_write(fd, size)) ? -1 : REAL(write)(fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at) {
    return fails("write", fd, at + (int64_t)size) ? -1 : REAL(pwrite64)(fd, data, size, at);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t at) {
    return pwrite64(fd, data, size, at);
}

int ftruncate64(int fd, off64_t size) {
    return fails("truncate", fd, size) ? -1 : REAL(ftruncate64)(fd, size);
}

int ftruncate(int fd, off_t size) {
    return ftruncate64(fd, size);
}

// The C library's own calls of write() cannot be replaced, so a stream fails as it is closed.
int fclose(FILE *stream) {
    int fd = fileno(stream);
    size_t pending = __fpending(stream);
    if (pending == 0 || !fails("write", fd, end_of_write(fd, pending)))
        return REAL(fclose)(stream);
    int cause = errno;
    __fpurge(stream);
    REAL(fclose)(stream);
    errno = cause;
    return EOF;
}

// The tests kill processes and never the machine, so a sync that succeeds need not wait for a disk.
int fsync(int fd) {
    return fails("sync", fd, 0) ? -1 : 0;
}

int fdatasync(int fd) {
    return fsync(fd);
}

int mkdir(const char *path, mode_t mode) {
    return path_fails("mkdir", path, 0) ? -1 : REAL(mkdir)(path, mode);
}

int renameat(int from_fd, const char *from, int to_fd, const char *to) {
    bool failed = from[0] == '/' ? path_fails("rename", from, 0) : fails("rename", from_fd, 0);
    return failed ? -1 : REAL(renameat)(from_fd, from, to_fd, to);
}

int rename(const char *from, const char *to) {
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int statvfs64(const char *path, struct statvfs64 *info) {
    int status = REAL(statvfs64)(path, info);
    if (status == 0 && plan->capacity_bytes)
        info->f_bavail = info->f_bfree = (uint64_t)free_bytes() / info->f_frsize;
    return status;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
