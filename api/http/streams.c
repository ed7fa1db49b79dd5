#include "api/http/streams.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "api/http/reply.h"
#include "api/http/router.h"
#include "common/clock.h"
#include "common/json.h"
#include "service/library/jobs/watch.h"

#define STREAM_TYPE "text/event-stream"
#define OPENING "retry: 2000\n\n" // milliseconds before a client connects again
#define HEARTBEAT ": alive\n\n"

enum { HEARTBEAT_SECONDS = 10, BLOCK_BYTES = 1 << 14 };

typedef struct {
    Watch *watch;
    int socket;
    char *text; // on its way out
    size_t size, sent;
} Stream;

static void stream_free(void *context) {
    Stream *stream = context;
    watch_close(stream->watch);
    free(stream->text);
    free(stream);
}
DEFINE_AUTO(Stream, stream_free)

// JSON as it is sent holds no line break, so users' text cannot begin a field or an event.
static bool write_events(FILE *out, const json_t *events, Error *err) {
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        json_auto_t *data = reply_render(json_object_get(event, "data"), err);
        TRY(data && fprintf(out, "id: %s\nevent: %s\ndata: %s\n\n", json_text_at(event, "id"),
                            json_text_at(event, "event"), json_verbatim_text(data)) > 0);
    }
    return true;
}

// None if it is time for a heartbeat; null at the stream's end.
static json_t *await_events(const Stream *stream, Error *err) {
    struct pollfd watched[] = {{stream->socket, POLLRDHUP, 0},
                               {watch_fd(stream->watch), POLLIN, 0}};
    double deadline_s = clock_seconds() + HEARTBEAT_SECONDS;
    while (!watch_is_over(stream->watch) && !watched[0].revents) {
        json_t *events = watch_read(stream->watch, err);
        double left_s = deadline_s - clock_seconds();
        if (!events || json_array_size(events) > 0 || left_s <= 0)
            return events;
        json_decref(events);
        poll(watched, COUNT_OF(watched), 1 + (int)(1000 * left_s));
    }
    return nullptr;
}

static bool refill(Stream *stream, Error *err) {
    free(TAKE(stream->text));
    stream->size = stream->sent = 0;
    json_auto_t *events = await_events(stream, err);
    FILE *out = events ? open_memstream(&stream->text, &stream->size) : nullptr;
    TRY(out);
    bool written =
        json_array_size(events) > 0 ? write_events(out, events, err) : fputs(HEARTBEAT, out) >= 0;
    return fclose(out) == 0 && written;
}

// Runs on the connection's own thread. Whatever ends the stream, the client learns of it when it
// connects again.
static ssize_t read_stream(void *context, uint64_t, char *buffer, size_t room) {
    Stream *stream = context;
    if (stream->sent == stream->size && !refill(stream, &(Error){}))
        return MHD_CONTENT_READER_END_OF_STREAM;
    size_t size = MIN(room, stream->size - stream->sent);
    memcpy(buffer, stream->text + stream->sent, size);
    stream->sent += size;
    return (ssize_t)size;
}

// The header comes first: a browser that reconnects adds it to the URL that it began with.
static const char *last_event_id(const Request *request) {
    const char *header = request_header(request, "Last-Event-ID");
    return header && *header ? header : json_text_at(request->options, "last_event_id");
}

static bool reply_stream(Request *request, Error *err) {
    AUTO(stream_free) Stream *stream = NEW(Stream, err);
    TRY(stream);
    TRY(stream->watch = watch_open(&request->caller, request->id, last_event_id(request), err));
    if (watch_is_over(stream->watch)) // 204 tells a browser to stop reconnecting
        return reply_empty(request, err) && reply_header(request, err, "Cache-Control", "no-store");
    stream->socket = request_socket(request);
    stream->size = strlen(OPENING);
    stream->text = strdup(OPENING);
    struct MHD_Response *response =
        stream->text ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream,
                                                         stream, stream_free)
                     : nullptr;
    if (response)
        stream = nullptr;
    // libmicrohttpd 0.9.75 would end even an answer to HEAD with a last chunk. This has no chunks.
    if (response && strcmp(request->method, "HEAD") == 0)
        MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    return reply_with(request, MHD_HTTP_OK, response, err) &&
           reply_header(request, err, "Content-Type", STREAM_TYPE) &&
           reply_header(request, err, "Cache-Control", "no-cache, no-store, no-transform") &&
           reply_header(request, err, "X-Accel-Buffering", "no");
}

bool reply_is_stream(const Request *request) {
    const char *type = MHD_get_response_header(request->response, "Content-Type");
    return type && strcmp(type, STREAM_TYPE) == 0;
}

static bool get_losses(Request *request, Error *err) {
    json_t *losses = library_job_losses(&request->caller, request->id, err);
    return reply_json(request, MHD_HTTP_OK, losses, err);
}

typedef struct {
    const char *last_event_id;
} StreamOptions;

static const Field *stream_options(Kind) {
    static const Field fields[] = {
        {FIELD(StreamOptions, last_event_id, FIELD_TEXT), .help = "the event to go on after"},
        {},
    };
    return fields;
}

const Route stream_routes[] = {
    {GET, "/v1/events", reply_stream, KIND_JOB, .query = stream_options},
    {GET, "/v1/jobs/{id}/events", reply_stream, KIND_JOB, .query = stream_options},
    {GET, "/v1/jobs/{id}/losses", get_losses, .kind = KIND_JOB},
    {},
};
