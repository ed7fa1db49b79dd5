#include "api/http/metrics.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

#include "api/http/reply.h"
#include "common/lock.h"
#include "common/version.h"

#define OURS "event_lstm_"

// From a job's status to the longest wait.
static const double BUCKET_SECONDS[] = {0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 600, 3600};

typedef struct {
    const char *route, *method;
    unsigned status;
    uint64_t requests, within[COUNT_OF(BUCKET_SECONDS)];
    double seconds;
} Series;

typedef ARRAY(Series) SeriesList;

struct Metrics {
    Connections *connections;
    time_t started;
    pthread_mutex_t mutex;
    SeriesList by_status, by_route; // the second with status 0 throughout
};

Metrics *metrics_create(Connections *connections, Error *err) {
    Metrics *metrics = NEW(Metrics, err);
    TRY(metrics);
    metrics->connections = connections;
    metrics->started = time(nullptr);
    pthread_mutex_init(&metrics->mutex, nullptr);
    return metrics;
}

void metrics_free(Metrics *metrics) {
    if (!metrics)
        return;
    free(metrics->by_status.items);
    free(metrics->by_route.items);
    free(metrics);
}

static void observe(SeriesList *list, const Series *labels, double seconds) {
    size_t i = 0;
    while (i < list->count &&
           (list->items[i].status != labels->status || list->items[i].method != labels->method ||
            strcmp(list->items[i].route, labels->route) != 0))
        i++;
    if (i == list->count && !PUSH(*list, *labels, &(Error){}))
        return;
    Series *series = &list->items[i];
    series->requests++;
    series->seconds += seconds;
    for (size_t b = 0; b < COUNT_OF(BUCKET_SECONDS); b++)
        series->within[b] += seconds <= BUCKET_SECONDS[b];
}

void metrics_count_request(Metrics *metrics, const char *route, const char *method, unsigned status,
                           double duration_seconds) {
    Series labels = {.route = route, .method = method};
    LOCKED(&metrics->mutex);
    observe(&metrics->by_route, &labels, duration_seconds);
    labels.status = status;
    observe(&metrics->by_status, &labels, duration_seconds);
}

// Counters are the metrics whose names end in _total.
static void declare(FILE *out, const char *name, const char *help) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

static void print_value(FILE *out, const char *name, double value, const char *help) {
    declare(out, name, help);
    fprintf(out, "%s %.16g\n", name, value);
}

// Takes an object of numbers, whose keys are the label's values.
static void print_values(FILE *out, const char *name, const char *label, json_t *values,
                         const char *help) {
    declare(out, name, help);
    const char *key;
    json_t *value;
    json_object_foreach(values, key, value) {
        fprintf(out, "%s{%s=\"%s\"} %.16g\n", name, label, key, json_number_value(value));
    }
}

#define REQUESTS OURS "http_requests_total"
#define DURATION OURS "http_request_duration_seconds"

static void print_histogram(FILE *out, const Series *series) {
    char labels[256];
    snprintf(labels, sizeof labels, "route=\"%s\",method=\"%s\"", series->route, series->method);
    for (size_t b = 0; b < COUNT_OF(BUCKET_SECONDS); b++)
        fprintf(out, DURATION "_bucket{%s,le=\"%g\"} %" PRIu64 "\n", labels, BUCKET_SECONDS[b],
                series->within[b]);
    fprintf(out, DURATION "_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", labels, series->requests);
    fprintf(out, DURATION "_sum{%s} %.6f\n", labels, series->seconds);
    fprintf(out, DURATION "_count{%s} %" PRIu64 "\n", labels, series->requests);
}

static void print_requests(FILE *out, Metrics *metrics) {
    LOCKED(&metrics->mutex);
    declare(out, REQUESTS, "Requests that have ended; status 0 is one cut off before its answer.");
    for (size_t i = 0; i < metrics->by_status.count; i++) {
        const Series *series = &metrics->by_status.items[i];
        fprintf(out, REQUESTS "{route=\"%s\",method=\"%s\",status=\"%u\"} %" PRIu64 "\n",
                series->route, series->method, series->status, series->requests);
    }
    fputs("# HELP " DURATION " From a request's headers to the end of its answer.\n"
          "# TYPE " DURATION " histogram\n",
          out);
    for (size_t i = 0; i < metrics->by_route.count; i++)
        print_histogram(out, &metrics->by_route.items[i]);
}

static void print_connections(FILE *out, ConnectionCounts counts) {
    print_value(out, OURS "http_connections", counts.busy + counts.spare, "Open connections.");
    print_value(out, OURS "http_max_connections", counts.limit, "The most connections.");
    print_value(out, OURS "http_requests_in_progress", counts.busy, "Users' open requests.");
    print_value(out, OURS "http_connections_evicted_total", counts.evicted,
                "Connections closed to make way for new ones.");
    print_value(out, OURS "http_connections_timed_out_total", counts.timed_out,
                "Connections closed because no request came in time.");
}

static void print_library(FILE *out, const json_t *statistics) {
    static const char *const gauges[][3] = {
        {"stored_bytes", OURS "stored_bytes", "The size of the stored files."},
        {"free_bytes", OURS "free_bytes", "Room on the data folder's disk."},
        {"workers", OURS "workers", "Jobs that can run at once."},
    };
    print_values(out, OURS "jobs", "status", json_object_get(statistics, "jobs"), "Jobs.");
    print_values(out, OURS "objects", "kind", json_object_get(statistics, "objects"),
                 "Stored objects.");
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        print_value(out, gauges[i][1], json_number_value(json_object_get(statistics, gauges[i][0])),
                    gauges[i][2]);
}

static double count_entries(const char *path) {
    AUTO(closedir) DIR *folder = opendir(path);
    double count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    return count;
}

static double resident_bytes() {
    char line[128] = ""; // sizes in pages: the whole, the resident part, ...
    FILE *file = fopen("/proc/self/statm", "re");
    TRY(file);
    bool read = fgets(line, sizeof line, file);
    fclose(file);
    return read ? strtod(strchrnul(line, ' '), nullptr) * getpagesize() : 0;
}

static void print_process(FILE *out, time_t started) {
    struct rlimit files = {};
    getrlimit(RLIMIT_NOFILE, &files);
    print_value(out, "process_start_time_seconds", started, "When the server started.");
    print_value(out, "process_cpu_seconds_total", (double)clock() / CLOCKS_PER_SEC,
                "The server's CPU time, without its workers'.");
    print_value(out, "process_resident_memory_bytes", resident_bytes(), "The server's memory.");
    print_value(out, "process_threads", count_entries("/proc/self/task"), "The server's threads.");
    print_value(out, "process_open_fds", count_entries("/proc/self/fd"), "Open files.");
    print_value(out, "process_max_fds", files.rlim_cur, "The most open files.");
    declare(out, OURS "build_info", "The release.");
    fputs(OURS "build_info{version=\"" EVENT_LSTM_VERSION "\"} 1\n", out);
}

static bool get_metrics(Request *request, Error *err) {
    Metrics *metrics = request->metrics;
    json_auto_t *statistics = library_statistics(request->caller.library, err);
    TRY(statistics);
    AUTO(free) char *text = nullptr;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    print_requests(out, metrics);
    print_connections(out, connections_count(metrics->connections));
    print_library(out, statistics);
    print_process(out, metrics->started);
    struct MHD_Response *response =
        fclose(out) ? nullptr : MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);
    return reply_with(request, MHD_HTTP_OK, response, err) &&
           reply_header(request, err, "Content-Type", "text/plain; version=0.0.4; charset=utf-8") &&
           reply_header(request, err, "Cache-Control", "no-store");
}

const Route metrics_routes[] = {
    {GET, "/metrics", .handle = get_metrics},
    {},
};
