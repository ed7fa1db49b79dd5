#include <signal.h>

#include "api/cli/command.h"
#include "api/cli/console.h"
#include "api/http/server.h"
#include "common/limits.h"
#include "common/threads.h"
#include "service/lstm/encoder.h"

#define LIMIT(group, member)                                                                       \
    .name = #group "_" #member, .type = FIELD_INTEGER,                                             \
    .offset = offsetof(LibraryOptions, group.member) /* NOLINT(bugprone-macro-parentheses) */

static const Field library_fields[] = {
    {FIELD(LibraryOptions, data, FIELD_TEXT), .fallback = "event-lstm-data",
     .help = "the server's folder, on a local disk; created if it is missing"},
    {FIELD(LibraryOptions, files, FIELD_TEXT),
     .help = "keep all but the database here, as on a share (default: where they were last, at "
             "first files/ in the data folder)"},
    {FIELD(LibraryOptions, workers, FIELD_INTEGER), .fallback = "2", .min = 1, .max = 256,
     .help = "jobs that run at once, and one more short one beside long ones"},
    {FIELD(LibraryOptions, threads, FIELD_INTEGER), .min = 1, .max = MAX_THREADS,
     .help = "threads for each job and each upload (default: one for each core)"},
    {FIELD(LibraryOptions, max_upload_bytes, FIELD_INTEGER), .fallback = "274877906944", .min = 1,
     .max = 0x1p53, .help = "the largest upload"},
    {LIMIT(import, memory_bytes), .min = 0x1p24, .max = 0x1p53,
     .help = "memory for reading one upload (default: 2 GiB, and more for a large one)"},
    {LIMIT(import, cpu_seconds), .min = 1, .max = 1e9,
     .help = "CPU time for reading one upload (default: 60, and 4 more for each MiB)"},
    {LIMIT(import, output_bytes), .min = 0x1p20, .max = 0x1p53,
     .help = "what one upload may unpack to (default: from 8 GiB to 1 TiB, by its size)"},
    {LIMIT(import, stall_seconds), .fallback = "300", .min = 1, .max = 1e9,
     .help = "how long reading an upload may stand still"},
    {LIMIT(job, memory_bytes), .min = 0x1p24, .max = 0x1p53,
     .help = "memory for one job (default: a share of the machine's)"},
    {LIMIT(job, seconds), .min = 1, .max = 1e9,
     .help = "how long one job may run (default: no limit)"},
    {FIELD(LibraryOptions, quota_bytes, FIELD_INTEGER), .min = 1, .max = 0x1p53,
     .help = "what each user may store (default: no limit)"},
    {FIELD(LibraryOptions, max_queued_jobs, FIELD_INTEGER), .fallback = "10000", .min = 1,
     .max = 1e9, .help = "jobs that each user may have waiting"},
    {FIELD(LibraryOptions, artifact_expiry_seconds, FIELD_INTEGER), .min = 1, .max = 1e9,
     .help = "delete new artifacts after this time (default: never)"},
    {FIELD(LibraryOptions, upload_expiry_seconds, FIELD_INTEGER), .fallback = "604800", .min = 1,
     .max = 1e9, .help = "delete a resumable upload this long after its last write"},
    {FIELD(LibraryOptions, idempotency_seconds, FIELD_INTEGER), .fallback = "86400", .min = 1,
     .max = 1e9, .help = "how long an Idempotency-Key is remembered"},
    {},
};

enum { SERVER_FLAGS, LIBRARY_FLAGS, SLURM_FLAGS };
static const FlagGroup server_flags = {.title = "Network",
                                       .fields = server_fields,
                                       .paths = NAMES("tls_cert", "tls_key"),
                                       .environment = true};
static const FlagGroup library_flags = {.title = "Storage and jobs",
                                        .fields = library_fields,
                                        .paths = NAMES("data", "files"),
                                        .environment = true};

static const FlagGroup slurm_flags = {.title = "Cluster",
                                      .fields = slurm_fields,
                                      .paths = NAMES("slurm_binary"),
                                      .environment = true};

static bool announce_token(Library *library, const char *data, Error *err) {
    bool created;
    TRY(library_ensure_admin_token(library, &created, err));
    if (created)
        console_say("wrote the admin token to %s/" ADMIN_TOKEN_NAME, data);
    return true;
}

static bool serve(const ServerOptions *network, const LibraryOptions *storage, Error *err) {
    // Blocked before any thread starts, so that only sigwait() sees them.
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop, nullptr);

    // First, so that an address or a certificate that cannot be used leaves no data folder behind.
    TRY(server_check_options(network, err));
    AUTO(listener_close) Listener listener = {.fd = -1};
    if (!listener_open(&listener, network->listen, network->no_auth, err))
        LEAVE_AFTER(flags_reword(&server_flags, err));
    AUTO(library_close) Library *library = library_open(storage, err);
    TRY(library);
    TRY(network->no_auth || announce_token(library, storage->data, err));
    AUTO(server_stop) Server *server = server_start(library, &listener, network, err);
    TRY(server);
    console_say("listening on %s", server_url(server));
    int received;
    sigwait(&stop, &received);
    console_say("stopping");
    return true;
}

static bool run(const Arguments *arguments, Error *err) {
    ServerOptions network = {};
    LibraryOptions storage = {};
    json_auto_t *network_values =
        fields_parse(&network, server_fields, arguments->values[SERVER_FLAGS], err);
    json_auto_t *storage_values =
        fields_parse(&storage, library_fields, arguments->values[LIBRARY_FLAGS], err);
    json_auto_t *slurm_values =
        fields_parse(&storage.slurm, slurm_fields, arguments->values[SLURM_FLAGS], err);
    TRY(network_values && storage_values && slurm_values);
    if (storage.threads == FIELD_UNSET)
        storage.threads = threads_available();
    // Kernels that cannot run would fail every job, so they fail the start.
    return kernels_in_use(err) && serve(&network, &storage, err);
}

const Command serve_command = {
    .name = "serve",
    .usage = "",
    .summary = "run the HTTP service",
    .about = "Serves the HTTP API until SIGTERM or Ctrl-C. The first start writes the admin token "
             "to\n" ADMIN_TOKEN_NAME " in the data folder.",
    .groups = {[SERVER_FLAGS] = &server_flags,
               [LIBRARY_FLAGS] = &library_flags,
               [SLURM_FLAGS] = &slurm_flags},
    .run = run,
};
