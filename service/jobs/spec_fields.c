// The fields of a job. openapi.yaml is tested against these tables.
#include "common/limits.h"
#include "service/jobs/spec.h"
#include "service/lstm/trainer.h"

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, nullptr})

static const Field window_fields[] = {
    {FIELD(WindowSpec, events, FIELD_INTEGER), .min = 1, .max = MAX_WINDOW_EVENTS,
     .help = "a window for each run of this many events"},
    {FIELD(WindowSpec, duration_us, FIELD_INTEGER), .min = 1, .max = MAX_TIME_US,
     .help = "a window for each span of this many microseconds"},
    {FIELD(WindowSpec, whole, FIELD_BOOL), .help = "each clip as one window"},
    {FIELD(WindowSpec, origin_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US,
     .help = "where the first window by time starts (default: at the first event)"},
    {FIELD(WindowSpec, tail, FIELD_CHOICE), CHOICES("keep", "drop"),
     .help = "what becomes of the last, partial window (default: keep)"},
    {FIELD(WindowSpec, ends_us, FIELD_INTEGERS), .min = -MAX_TIME_US, .max = MAX_TIME_US,
     .max_items = MAX_GRIDS,
     .help = "one window for each of these times, which ends just before it"},
    {}};

static const Field denoise_fields[] = {
    {FIELD(DenoiseSpec, threshold, FIELD_NUMBER), .min = 0, .max = 1e6, .fallback = "0.3",
     .help = "the evidence from its neighbours that an event needs; 0 for none"},
    {FIELD(DenoiseSpec, tau_us, FIELD_INTEGER), .min = 1, .max = MAX_DENOISE_US,
     .fallback = "20000", .help = "the time in which evidence decays to 1/e"},
    {FIELD(DenoiseSpec, radius, FIELD_INTEGER), .min = 1, .max = MAX_DENOISE_RADIUS,
     .fallback = "2", .help = "how far the neighbourhood reaches, in pixels"},
    {FIELD(DenoiseSpec, hot_pixel_ratio, FIELD_INTEGER), .min = 0, .max = 1e5, .fallback = "8",
     .help = "remove pixels this many times as busy as their neighbours; 0 keeps them"},
    {FIELD(DenoiseSpec, refractory_us, FIELD_INTEGER), .min = 0, .max = MAX_DENOISE_US,
     .fallback = "20", .help = "the least time between a pixel's events"},
    {}};

// clang-format off
#define COMMON_FIELDS                                                                              \
    {FIELD(JobSpec, type, FIELD_CHOICE), CHOICES("train", "encode"), .help = "the kind of job"},   \
    {FIELD(JobSpec, name, FIELD_TEXT), .max = 255, .help = "names the job, and its model"},        \
    {FIELD(JobSpec, reuse, FIELD_BOOL), .help = "take an earlier job with the same spec"},         \
    {FIELD(JobSpec, recordings, FIELD_TEXTS), .max_items = 1000000, .help = "the input"},          \
    {FIELD(JobSpec, dataset, FIELD_TEXT), .help = "the input, in place of recordings"},            \
    {FIELD(JobSpec, split, FIELD_TEXT), .max = 255,                                                \
     .help = "which of the dataset's splits to read, or all"},                                     \
    {FIELD(JobSpec, t_start_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US,           \
     .help = "leave out events before this time"},                                                 \
    {FIELD(JobSpec, t_end_us, FIELD_INTEGER), .min = -MAX_TIME_US, .max = MAX_TIME_US,             \
     .help = "leave out events from this time on"},                                                \
    {FIELD(JobSpec, denoise, FIELD_OBJECT), .members = denoise_fields, .switchable = true,         \
     .fallback = "false", .help = "filter out noise; a model brings its own"},                     \
    {FIELD(JobSpec, downscale, FIELD_INTEGER), .min = 1, .max = MAX_SENSOR_SIDE, .fallback = "1",  \
     .help = "divide x and y by this; a model brings its own"},                                    \
    {FIELD(JobSpec, window, FIELD_OBJECT), .members = window_fields,                               \
     .fallback = "{\"events\": 10000}", .help = "how clips are cut; a model brings its own"},      \
    {FIELD(JobSpec, polarity, FIELD_CHOICE), CHOICES("merge", "split", "on", "off"),               \
     .fallback = "merge", .help = "which events make a sequence; a model brings its own"}
// clang-format on

const char *const preset_defaults[] = {
    [PRESET_PAPER] = "{}",
    [PRESET_RICH] = "{\"preset\": \"rich\", \"layers\": [16, 10],"
                    " \"inputs\": [\"u\", \"polarity\","
                    " \"edge_0\", \"edge_45\", \"edge_90\", \"edge_135\"],"
                    " \"targets\": [\"off_early\", \"off_middle\", \"off_late\","
                    " \"on_early\", \"on_middle\", \"on_late\","
                    " \"edge_0\", \"edge_45\", \"edge_90\", \"edge_135\"]}",
};

const Field train_fields[] = {
    COMMON_FIELDS,
    {FIELD(JobSpec, preset, FIELD_CHOICE), CHOICES("paper", "rich"), .fallback = "paper",
     .help = "which built-in model's settings are the defaults; a model brings its own"},
    {FIELD(JobSpec, inputs, FIELD_TEXTS), .max_items = FEATURE_COUNT, .fallback = "u",
     .help = "the features of an event that the encoder reads"},
    {FIELD(JobSpec, targets, FIELD_TEXTS), .max_items = FEATURE_COUNT, .fallback = "u",
     .help = "the features of an event that the decoder must give back"},
    {FIELD(JobSpec, layers, FIELD_INTEGERS), .min = 1, .max = MAX_UNITS, .max_items = MAX_LAYERS,
     .fallback = "16,16,1", .help = "the encoder's widths; the last is the latent's"},
    {FIELD(JobSpec, init_model, FIELD_TEXT), .help = "a model to fine-tune"},
    {FIELD(JobSpec, validation_split, FIELD_TEXT), .max = 255,
     .help = "the dataset's split to validate on, in place of a tenth of the sample"},
    {FIELD(JobSpec, epochs, FIELD_INTEGER), .min = 1, .max = 1e6, .fallback = DEFAULT_EPOCHS,
     .help = "passes over the sample; exact if it is given"},
    {FIELD(JobSpec, min_steps, FIELD_INTEGER), .min = 0, .max = 1e6, .fallback = DEFAULT_MIN_STEPS,
     .help = "add epochs until there are this many steps; 0 if epochs is given"},
    {FIELD(JobSpec, patience, FIELD_INTEGER), .min = 0, .max = 1e6, .fallback = DEFAULT_PATIENCE,
     .help = "stop after this many epochs without gain; 0, for never, if epochs is given"},
    {FIELD(JobSpec, batch_size, FIELD_INTEGER), .min = 1, .max = 65536, .fallback = "64",
     .help = "sequences a step"},
    {FIELD(JobSpec, learning_rate, FIELD_NUMBER), .min = 1e-12, .max = 1e12, .fallback = "0.001",
     .help = "Adam's step size"},
    {FIELD(JobSpec, seed, FIELD_INTEGER), .min = 0, .max = 0x1p53, .fallback = "0",
     .help = "for the sample, the first weights and the batches"},
    {FIELD(JobSpec, max_sequences, FIELD_INTEGER), .min = 1, .max = 1e7,
     .fallback = DEFAULT_MAX_SEQUENCES, .help = "the sample's size; a tenth of it validates"},
    {}};

const Field encode_fields[] = {
    COMMON_FIELDS,
    {FIELD(JobSpec, representation, FIELD_CHOICE), .choices = representation_names,
     .fallback = "lstm", .help = "what a grid holds"},
    {FIELD(JobSpec, model, FIELD_TEXT), .fallback = DEFAULT_MODEL, .help = "the model"},
    {FIELD(JobSpec, values, FIELD_CHOICE), CHOICES("scaled", "raw"), .fallback = "scaled",
     .help = "the latent brought into (0, 1], or as it is"},
    {FIELD(JobSpec, tau_us, FIELD_INTEGER), .min = 1, .max = MAX_TIME_US, .fallback = "30000",
     .help = "the time constant of exp"},
    {FIELD(JobSpec, bins, FIELD_INTEGER), .min = 1, .max = MAX_VOXEL_BINS, .fallback = "5",
     .help = "the time bins of voxel"},
    {FIELD(JobSpec, stack, FIELD_INTEGER), .min = 1, .max = MAX_STACK, .fallback = "1",
     .help = "put this many consecutive windows into one grid's channels"},
    {FIELD(JobSpec, dtype, FIELD_CHOICE), CHOICES("float32", "uint8"), .fallback = "float32",
     .help = "how values are stored"},
    {FIELD(JobSpec, width, FIELD_INTEGER), .min = 1, .max = MAX_SENSOR_SIDE,
     .help = "pad grids at the right to this width"},
    {FIELD(JobSpec, height, FIELD_INTEGER), .min = 1, .max = MAX_SENSOR_SIDE,
     .help = "pad grids at the bottom to this height"},
    {}};
