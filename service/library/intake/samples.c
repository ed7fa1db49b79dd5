#include "service/library/intake/samples.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/text.h"
#include "service/library/internal.h"

enum { DURATION_US = 2000000 };

typedef struct {
    int64_t seed;
} SampleOptions;

static const Field sample_fields[] = {
    {FIELD(SampleOptions, seed, FIELD_INTEGER), .fallback = "0", .min = 0, .max = 0x1p53},
    {},
};

static bool upload_file(Upload *upload, const char *folder, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/" SAMPLE_FILE_NAME, folder);
    TRY(path);
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    char block[1 << 16];
    ssize_t size;
    while ((size = read(fd, block, sizeof block)) > 0)
        TRY(upload_write(upload, block, (size_t)size, err));
    if (size < 0)
        FAIL_ERRNO(err, "cannot read the sample");
    return true;
}

json_t *library_add_sample(const Caller *caller, const json_t *request, Error *err) {
    SampleOptions options;
    json_auto_t *parsed = fields_parse(&options, sample_fields, request, err);
    TRY(parsed);
    AUTO(scratch_free) Scratch *scratch = scratch_create(caller->library->store->blobs, err);
    TRY(scratch);
    json_auto_t *scene =
        json_pack("{sI si}", "seed", (json_int_t)options.seed, "duration_us", DURATION_US);
    Import filming = {.task = "simulate", .folder = scratch->path, .spec = scene};
    json_auto_t *outcome = run_import(caller, &filming, err);
    TRY(outcome);
    AUTO(upload_free) Upload *upload = upload_begin(caller, 0, err);
    TRY(upload && upload_file(upload, scratch->path, err));
    char name[64];
    snprintf(name, sizeof name, "sample-%" PRId64 ".raw", options.seed);
    return library_add_events(KIND_RECORDING, upload, name, nullptr, err);
}
