// Times what has no interface of its own, and prints one number.
//
//   peak                            operations a second, in the vectors that the kernels use
//   kernel MODEL LENGTH IN OUT      seconds for the exact network, with no tables, on one core.
//                                   IN is floats [sequences, LENGTH], OUT [sequences, latent]
//   decode FILE kept|dropped        seconds to import FILE. The event file goes into memory, or
//                                   to /dev/null
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/text.h"
#include "common/threads.h"
#include "service/events/import.h"
#include "service/lstm/encoder.h"
#include "service/tasks/checkpoint.h"
#include "tests/bench/fma_peak.h"

DEFINE_AUTO(FILE, fclose)

static double fma_peak_baseline() {
    return fma_peak();
}

static bool peak(double *flops, Error *err) {
    const char *kernels = kernels_in_use(err);
    TRY(kernels);
    double (*burst)(void) = fma_peak_baseline;
#ifdef __x86_64__
    if (strcmp(kernels, "baseline") != 0)
        burst = strcmp(kernels, "avx2") == 0 ? fma_peak_avx2 : fma_peak_avx512;
#endif
    // The best of many, so that an interruption cannot lower the bar.
    *flops = 0;
    for (int n = 0; n < 100; n++)
        *flops = fmax(*flops, burst());
    return true;
}

static float *load_floats(size_t *count, const char *path, Error *err) {
    AUTO(fclose) FILE *file = fopen(path, "rb");
    struct stat status;
    if (!file || fstat(fileno(file), &status) != 0)
        FAIL_ERRNO(err, "cannot open %s", path);
    *count = (size_t)status.st_size / sizeof(float);
    AUTO(free) float *values = allocate(*count, sizeof *values, err);
    TRY(values);
    if (fread(values, sizeof *values, *count, file) != *count)
        FAIL_ERRNO(err, "cannot read %s", path);
    return TAKE(values);
}

static bool save_floats(const float *values, size_t count, const char *path, Error *err) {
    AUTO(fclose) FILE *file = fopen(path, "wb");
    if (!file || fwrite(values, sizeof *values, count, file) != count || fflush(file) != 0)
        FAIL_ERRNO(err, "cannot write %s", path);
    return true;
}

static bool time_encoder(double *seconds, float *latents, const Model *model,
                         const Sequences *sequences, Error *err) {
    AUTO(encoder_free) Encoder *encoder = encoder_create(model, err);
    TRY(encoder);
    AUTO(encoder_scratch_free) EncoderScratch *scratch = encoder_scratch_create(encoder, err);
    TRY(scratch && encoder_run(latents, encoder, scratch, sequences, err)); // a warm-up
    double started_s = clock_seconds();
    TRY(encoder_run(latents, encoder, scratch, sequences, err));
    *seconds = clock_seconds() - started_s;
    return true;
}

static bool kernel(double *seconds, const char *model_path, size_t length, const char *input_path,
                   const char *output_path, Error *err) {
    if (length == 0)
        FAIL(err, ERR_INVALID, "the length must be 1 or more");
    AUTO(checkpoint_free) Checkpoint *checkpoint = checkpoint_read(model_path, err);
    TRY(checkpoint);
    size_t events;
    AUTO(free) float *inputs = load_floats(&events, input_path, err);
    TRY(inputs);
    size_t count = events / length;
    size_t values = count * (size_t)shape_latent(&checkpoint->model->shape);
    AUTO(free) uint32_t *starts = allocate(count + 1, sizeof *starts, err);
    AUTO(free) float *latents = allocate(values, sizeof *latents, err);
    TRY(starts && latents);
    for (size_t s = 0; s <= count; s++)
        starts[s] = (uint32_t)(s * length);
    Sequences sequences = {.count = count, .starts = starts, .inputs = inputs};
    TRY(time_encoder(seconds, latents, checkpoint->model, &sequences, err));
    return save_floats(latents, values, output_path, err);
}

static bool decode(double *seconds, const char *path, bool kept, Error *err) {
    ImportOptions options;
    json_auto_t *parsed = fields_parse(&options, import_fields, nullptr, err);
    TRY(parsed);
    options.threads = threads_available();
    AUTO(close) int memory = memfd_create("events", 0);
    if (memory < 0)
        FAIL_ERRNO(err, "cannot create a file in memory");
    AUTO(free) char *in_memory = text_format(err, "/proc/self/fd/%d", memory);
    TRY(in_memory);
    double started_s = clock_seconds();
    AUTO(event_writer_free) EventWriter *writer =
        event_writer_create(kept ? in_memory : "/dev/null", err);
    TRY(writer);
    if (kept && options.threads > 1)
        event_writer_use_thread(writer);
    json_auto_t *recording = import_recording(writer, path, path, &options, ".", err);
    TRY(recording && event_writer_finish(writer, err));
    *seconds = clock_seconds() - started_s;
    return true;
}

static bool run(double *figure, int count, char **words, Error *err) {
    if (count == 1 && strcmp(words[0], "peak") == 0)
        return peak(figure, err);
    if (count == 5 && strcmp(words[0], "kernel") == 0)
        return kernel(figure, words[1], strtoul(words[2], nullptr, 10), words[3], words[4], err);
    if (count == 3 && strcmp(words[0], "decode") == 0)
        return decode(figure, words[1], strcmp(words[2], "kept") == 0, err);
    FAIL(err, ERR_INVALID, "give peak, kernel MODEL LENGTH IN OUT, or decode FILE kept|dropped");
}

int main(int argc, char **argv) {
    Error err;
    double figure;
    if (run(&figure, argc - 1, argv + 1, &err))
        return printf("%.9g\n", figure) < 0;
    (void)fprintf(stderr, "%s\n", err.detail);
    return 1;
}
