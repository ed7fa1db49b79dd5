// <dv><node name="outInfo">
//   <node name="0"> <attr key="typeIdentifier">EVTS</attr>
//     <node name="info"> <attr key="sizeX">346</attr> ...
#include "service/events/formats/aedat4_streams.h"

#include <expat.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum { DEPTH_OUTPUTS = 2, DEPTH_STREAM = 3, DEPTH_INFO_ATTR = 5 };

typedef struct {
    Aedat4Streams *streams;
    Aedat4Stream *stream; // the one being described, if any
    int depth;
    bool in_outputs, too_many;
    char key[32], value[64]; // of the element that was opened last
} Parser;

static const char *attribute(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return "";
}

static void on_open(void *context, const char *element, const char **attributes) {
    Parser *parser = context;
    const char *name = attribute(attributes, "name");
    snprintf(parser->key, sizeof parser->key, "%s", attribute(attributes, "key"));
    parser->value[0] = '\0';
    if (++parser->depth == DEPTH_OUTPUTS)
        parser->in_outputs = strcmp(name, "outInfo") == 0;
    if (parser->depth != DEPTH_STREAM || !parser->in_outputs || strcmp(element, "node") != 0)
        return;
    parser->too_many = parser->streams->count == AEDAT4_MAX_STREAMS;
    if (!parser->too_many) {
        parser->stream = &parser->streams->items[parser->streams->count++];
        *parser->stream = (Aedat4Stream){.id = strtoll(name, nullptr, 10)};
    }
}

static void on_text(void *context, const char *text, int length) {
    Parser *parser = context;
    size_t used = strlen(parser->value);
    snprintf(parser->value + used, sizeof parser->value - used, "%.*s", length, text);
}

static void on_close(void *context, const char *) {
    Parser *parser = context;
    Aedat4Stream *stream = parser->stream;
    const char *key = stream && parser->depth <= DEPTH_INFO_ATTR ? parser->key : "";
    if (strcmp(key, "typeIdentifier") == 0)
        stream->has_events = strcmp(parser->value, "EVTS") == 0;
    else if (strcmp(key, "sizeX") == 0)
        stream->width = strtoll(parser->value, nullptr, 10);
    else if (strcmp(key, "sizeY") == 0)
        stream->height = strtoll(parser->value, nullptr, 10);
    else if (strcmp(key, "source") == 0)
        memcpy(stream->camera, parser->value, sizeof stream->camera);
    else if (strcmp(key, "originalOutputName") == 0)
        memcpy(stream->output, parser->value, sizeof stream->output);
    parser->key[0] = '\0';
    if (parser->depth-- == DEPTH_STREAM)
        parser->stream = nullptr;
}

DEFINE_AUTO(struct XML_ParserStruct, XML_ParserFree)

bool aedat4_streams_parse(Aedat4Streams *streams, Bytes xml, Error *err) {
    AUTO(XML_ParserFree) XML_Parser expat = XML_ParserCreate(nullptr);
    if (!expat)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    Parser parser = {.streams = streams};
    streams->count = 0;
    XML_SetUserData(expat, &parser);
    XML_SetElementHandler(expat, on_open, on_close);
    XML_SetCharacterDataHandler(expat, on_text);
    if (XML_Parse(expat, (const char *)xml.data, (int)xml.size, true) != XML_STATUS_OK)
        FAIL(err, ERR_UNREADABLE, "the XML in the AEDAT 4 header is damaged: %s",
             XML_ErrorString(XML_GetErrorCode(expat)));
    if (parser.too_many)
        FAIL(err, ERR_LIMIT, "the file has over %d streams, which is the limit",
             AEDAT4_MAX_STREAMS);
    return true;
}

static bool is_called(const Aedat4Stream *stream, const char *name) {
    char id[24];
    snprintf(id, sizeof id, "%" PRId64, stream->id);
    return strcmp(name, id) == 0 || strcasecmp(name, stream->camera) == 0 ||
           strcasecmp(name, stream->output) == 0;
}

const Aedat4Stream *aedat4_streams_choose(const Aedat4Streams *streams, const char *wanted,
                                          Error *err) {
    const Aedat4Stream *chosen = nullptr;
    size_t matches = 0;
    char list[512] = "";
    for (size_t i = 0; i < streams->count; i++) {
        const Aedat4Stream *stream = &streams->items[i];
        if (!stream->has_events)
            continue;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%sstream=%" PRId64 " (%s, %s)",
                 used ? " or " : "", stream->id, stream->camera, stream->output);
        if (!wanted || is_called(stream, wanted)) {
            chosen = stream;
            matches++;
        }
    }
    if (!*list)
        FAIL(err, ERR_NO_EVENTS, "the file holds no events: none of its streams is of that type");
    if (matches == 0)
        FAIL(err, ERR_INVALID, "the file has no event stream \"%.80s\"; set %s", wanted, list);
    if (matches > 1)
        FAIL(err, ERR_AMBIGUOUS, "the file has %zu event streams; set %s", matches, list);
    return chosen;
}
