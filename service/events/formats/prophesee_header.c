#include "service/events/formats/prophesee_header.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

// Sensors, by a part of `plugin_name` or `sensor_name`, or by `sensor_generation`.
static const struct {
    const char *name, *generation;
    int width, height;
} sensors[] = {
    {"genx320", "320.", 320, 320},  {"imx636", "4.2", 1280, 720},
    {"imx646", nullptr, 1280, 720}, {"imx637", nullptr, 640, 512},
    {"imx647", nullptr, 640, 512},  {"gen4", "4.", 1280, 720},
    {"gen3", "3.", 640, 480},       {"silkyevcam_vga", nullptr, 640, 480},
};

// Prophesee's own cameras by `system_ID`, which is all that the oldest headers have.
static const struct {
    const char *ids; // a byte each
    const char *encoding;
    int width, height;
} systems[] = {
    {"\x15\x17\x19\x1c\x1d\x21\x22\x23\x29\x97\x99\xa1\xa2", "EVT2", 640, 480},
    {"\x1a\x1f\x27", "EVT2", 1280, 720},
    {"\x28", "EVT3", 640, 480},
    {"\x1e\x2e\x30\x31\x32", "EVT3", 1280, 720},
};

typedef struct {
    PropheseeHeader header;
    int64_t system_id;
    bool other_maker, sensor_named, ended;
} Parser;

static int64_t number(const char *text) {
    return strtoll(text, nullptr, 10);
}

static void state_side(PropheseeHeader *header, int64_t *side, const char *text) {
    int64_t value = text ? number(text) : 0;
    if (value <= 0)
        return;
    header->sizes_disagree |= *side != 0 && *side != value;
    *side = value;
}

static const char *after(const char *text, const char *mark) {
    const char *found = strcasestr(text, mark);
    return found ? found + strlen(mark) : nullptr;
}

static void state_order(PropheseeHeader *header, const char *text) {
    if (text && strncasecmp(text, "legacy", strlen("legacy")) == 0)
        header->order = ORDER_LEGACY;
    else if (text && strncasecmp(text, "little", strlen("little")) == 0)
        header->order = ORDER_LITTLE;
}

// A plugin serves several sensors, so a line about the sensor itself counts for more.
static void name_camera(Parser *parser, const char *value, bool is_generation, bool is_plugin) {
    if (parser->sensor_named && (is_plugin || is_generation))
        return;
    for (size_t i = 0; i < COUNT_OF(sensors); i++) {
        const char *generation = sensors[i].generation;
        if (is_generation ? generation && strncmp(value, generation, strlen(generation)) == 0
                          : after(value, sensors[i].name) != nullptr) {
            parser->header.camera_width = sensors[i].width;
            parser->header.camera_height = sensors[i].height;
            parser->sensor_named = !is_plugin;
            return;
        }
    }
}

static void take_field(Parser *parser, const char *key, const char *value) {
    PropheseeHeader *header = &parser->header;
#define IS(name) (strcasecmp(key, name) == 0)
    if (IS("end") && !*value) {
        parser->ended = true;
    } else if (IS("evt") && isdigit((unsigned char)*value)) {
        bool minor = value[1] == '.' && value[2] && value[2] != '0';
        if (!*header->encoding)
            snprintf(header->encoding, sizeof header->encoding, "EVT%c%.*s", *value, minor,
                     minor ? value + 2 : "");
    } else if (IS("format") && (strncasecmp(value, "EVT", 3) == 0 || after(value, ";width="))) {
        snprintf(header->encoding, sizeof header->encoding, "%.*s", (int)strcspn(value, "; "),
                 value);
        state_side(header, &header->width, after(value, "width="));
        state_side(header, &header->height, after(value, "height="));
        state_order(header, after(value, "endianness="));
    } else if (IS("endianness")) {
        state_order(header, value);
    } else if (IS("geometry")) {
        state_side(header, &header->width, value);
        state_side(header, &header->height, after(value, "x"));
    } else if (IS("width") || IS("height")) {
        state_side(header, IS("width") ? &header->width : &header->height, value);
    } else if (IS("plugin_name") || IS("sensor_name") || IS("sensor_generation")) {
        name_camera(parser, value, IS("sensor_generation"), IS("plugin_name"));
    } else if (IS("system_ID")) {
        parser->system_id = number(value);
    } else if (after(key, "integrator_name")) {
        parser->other_maker |= strcasecmp(value, "Prophesee") != 0;
    } else if (IS("version")) {
        header->version = number(value);
    } else if (IS("t0")) {
        header->t0_us = number(value);
    } else if (IS("date")) {
        header->by_expelliarmus = strcmp(value, "1970-12-25 07:51:03") == 0; // its fixed header
    } else if (IS("data")) {
        header->is_dat |= after(value, "file containing") != nullptr;
    }
#undef IS
}

// Whether the line, given without its newline, is "% key value". Old headers have no last line to
// mark their end, and the first word of data may well begin with '%'.
static bool take_line(Parser *parser, const uint8_t *line, size_t length) {
    char text[256];
    snprintf(text, sizeof text, "%.*s", (int)length - 1, (const char *)line + 1);
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]);)
        text[--end] = '\0';
    char *key = text + strspn(text, " "), *value = key;
    while (isgraph((unsigned char)*value))
        value++;
    TRY(isalpha((unsigned char)*key) && value - key >= 2);
    TRY(*value ? isblank((unsigned char)*value) : value - key >= 3);
    if (*value)
        *value++ = '\0';
    take_field(parser, key, value + strspn(value, " \t"));
    return true;
}

static void apply_system(Parser *parser) {
    PropheseeHeader *header = &parser->header;
    if (parser->other_maker || parser->system_id < 1 || parser->system_id > UINT8_MAX)
        return;
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        if (!strchr(systems[i].ids, (int)parser->system_id))
            continue;
        if (!*header->encoding)
            snprintf(header->encoding, sizeof header->encoding, "%s", systems[i].encoding);
        if (header->camera_width == 0) {
            header->camera_width = systems[i].width;
            header->camera_height = systems[i].height;
        }
    }
}

PropheseeHeader prophesee_header_parse(Bytes head) {
    enum { SURELY_TEXT = 8 };
    Parser parser = {.header.version = -1};
    PropheseeHeader *header = &parser.header;
    for (size_t start = 0, end; start < head.size && head.data[start] == '%' && !parser.ended;
         start = end + 1) {
        for (end = start; end < head.size && (head.data[end] >= ' ' || head.data[end] == '\t' ||
                                              head.data[end] == '\r');)
            end++;
        header->cut = end == head.size && (end - start >= SURELY_TEXT || end == PROBE_BYTES);
        if (end == head.size || head.data[end] != '\n')
            break;
        // A line of another shape belongs to the header only if a proper one follows.
        if (take_line(&parser, head.data + start, end - start))
            header->bytes = end + 1;
    }
    header->cut |= header->bytes == PROBE_BYTES;
    apply_system(&parser);
    // A DAT file goes on with a small number for its kind of record, and the record's size.
    const uint8_t *next = head.data + header->bytes;
    header->is_dat |= header->bytes > 0 && !*header->encoding && head.size - header->bytes >= 2 &&
                      next[0] < 16 && next[1] == 8;
    return *header;
}

bool prophesee_header_read(PropheseeHeader *header, const Reading *reading, Error *err) {
    Bytes head;
    TRY(source_peek(reading->source, &head, PROBE_BYTES, err));
    *header = prophesee_header_parse((Bytes){head.data, MIN(head.size, PROBE_BYTES)});
    if (header->cut && head.size >= PROBE_BYTES)
        FAIL(err, ERR_LIMIT, "the file's header is over the limit of %d bytes", PROBE_BYTES);
    if (header->cut)
        FAIL(err, ERR_NO_EVENTS, "the file ends inside its header, so it holds no events");
    const ImportOptions *options = reading->options;
    if (header->sizes_disagree && (options->width == FIELD_UNSET || options->height == FIELD_UNSET))
        FAIL(err, ERR_AMBIGUOUS,
             "the file's header states two sensor sizes; set \"width\" and \"height\"");
    if (header->t0_us < 0 || header->t0_us > (int64_t)MAX_TIME_US)
        FAIL(err, ERR_UNREADABLE, "the time \"t0\" in the file's header is out of range");
    sink_set_size(reading->sink, header->width ? header->width : header->camera_width,
                  header->height ? header->height : header->camera_height);
    sink_set_origin(reading->sink, header->t0_us);
    source_consume(reading->source, header->bytes);
    return true;
}
