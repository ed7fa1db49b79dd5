#include "service/events/formats/aedat_header.h"

#include <stdio.h>
#include <strings.h>

#define SIGNATURE "#!AER-DAT"

enum { MAX_LINE_BYTES = 1 << 20, RECORD_BYTES = 8 };

// By a part of jAER's class name, or of libcaer's device name.
static const struct {
    const char *name;
    int width, height;
    bool is_dvs128;
} cameras[] = {
    {"dvs128", 128, 128, true},    {"tmpdiff128", 128, 128, true}, {"davis128", 128, 128, false},
    {"davis208", 208, 192, false}, {"davis240", 240, 180, false},  {"sbret10", 240, 180, false},
    {"davis346", 346, 260, false}, {"davis640", 640, 480, false},
};

static AedatCamera camera_named(const char *name, int64_t id) {
    AedatCamera camera = {.id = id};
    const char *dot = strrchr(name, '.');
    snprintf(camera.name, sizeof camera.name, "%.63s", dot ? dot + 1 : name + strspn(name, " "));
    // jAER's classes for several cameras at once give the address bits other meanings.
    if (strcasestr(camera.name, "stereo") || strcasestr(camera.name, "multi"))
        return camera;
    for (size_t i = 0; i < COUNT_OF(cameras); i++) {
        if (strcasestr(camera.name, cameras[i].name)) {
            camera.width = cameras[i].width;
            camera.height = cameras[i].height;
            camera.is_dvs128 = cameras[i].is_dvs128;
        }
    }
    return camera;
}

// Takes a line without its '#' and its end. Returns whether it is the header's last.
static bool take_line(AedatHeader *header, const char *text) {
    text += strspn(text, " ");
    const char *colon = strchr(text, ':');
#define BEGINS(word) (strncasecmp(text, word, strlen(word)) == 0)
    if (colon && (BEGINS("AEChip:") || BEGINS("-Source "))) {
        AedatCamera camera = camera_named(colon + 1, 0);
        if (header->chip.width == 0)
            header->chip = camera;
    } else if (colon && BEGINS("Source ") && header->source_count < AEDAT_MAX_SOURCES) {
        header->sources[header->source_count++] =
            camera_named(colon + 1, strtoll(text + strlen("Source "), nullptr, 10));
    }
    return BEGINS("!END-HEADER") || BEGINS("End Of ASCII Header");
#undef BEGINS
}

// The header's last line is optional, and a record may begin with '#' and hold a newline. In
// version 2 that takes a DAVIS address that begins with "#\n" and ends in 11 clear bits; in a file
// with bare newlines, "#\n\0\0" is likelier an empty line before a DVS128's address.
static bool is_record(Bytes rest, size_t line_bytes, int major_version, bool after_crlf) {
    if (major_version == 1)
        return after_crlf && line_bytes <= RECORD_BYTES && rest.data[line_bytes - 2] != '\r';
    return major_version == 2 && line_bytes == 2 && rest.size >= RECORD_BYTES &&
           rest.data[2] % 8 == 0 && rest.data[3] == 0 && (after_crlf || rest.data[2] != 0);
}

static size_t text_bytes(Bytes bytes) {
    size_t n = 0;
    while (n < bytes.size &&
           (bytes.data[n] >= ' ' || bytes.data[n] == '\t' || bytes.data[n] == '\r'))
        n++;
    return n;
}

Match aedat_header_probe(Bytes head, int major_version) {
    const size_t at = strlen(SIGNATURE);
    return bytes_start_with(head, SIGNATURE) && head.size > at &&
                   head.data[at] == '0' + major_version
               ? MATCH_SIGNATURE
               : MATCH_NO;
}

bool aedat_header_read(AedatHeader *header, Source *source, int major_version, Error *err) {
    *header = (AedatHeader){};
    Bytes rest;
    TRY(source_peek(source, &rest, strlen(SIGNATURE "x.y"), err));
    if (aedat_header_probe(rest, major_version) == MATCH_SIGNATURE)
        header->minor_version = rest.data[strlen(SIGNATURE "x.")] - '0';
    else if (major_version > 1) // the first version needs no header
        FAIL(err, ERR_UNREADABLE, "the file does not begin as AEDAT %d does", major_version);
    for (bool ended = false, crlf = false; !ended;) {
        TRY(source_peek(source, &rest, RECORD_BYTES, err));
        if (!bytes_start_with(rest, "#"))
            break;
        if (text_bytes(rest) == rest.size)
            TRY(source_peek(source, &rest, MAX_LINE_BYTES, err));
        size_t end = text_bytes(rest);
        if (end >= MAX_LINE_BYTES)
            FAIL(err, ERR_LIMIT, "a line of the file's header is over the limit of %d bytes",
                 MAX_LINE_BYTES);
        if (end == rest.size)
            FAIL(err, ERR_NO_EVENTS, "the file ends inside its header, so it holds no events");
        if (rest.data[end] != '\n' || is_record(rest, end + 1, major_version, crlf))
            break;
        crlf = rest.data[end - 1] == '\r';
        char text[256];
        snprintf(text, sizeof text, "%.*s", (int)end - 1 - crlf, (const char *)rest.data + 1);
        ended = take_line(header, text);
        source_consume(source, end + 1);
    }
    return true;
}
