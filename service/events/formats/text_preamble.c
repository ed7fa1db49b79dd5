#include "service/events/formats/text_preamble.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// A line with one column too few is still an event, and gets that message.
enum { MIN_NUMBERS = 3 };

// What stands above the events.
typedef struct {
    TextHeader header;
    int64_t width, height;
    TextLine first_skipped;
    size_t skipped;
} Preamble;

static bool is_number(Span cell) {
    Number number;
    return text_number(&number, cell, '\0') || text_number(&number, cell, ',') ||
           text_number(&number, cell, '.');
}

static size_t count_numbers(const Cells *cells) {
    size_t numbers = 0;
    for (size_t i = 0; i < MIN(cells->count, MAX_COLUMNS); i++)
        numbers += is_number(cells->items[i]);
    return numbers;
}

// Finds the separator that gives the most numbers. False if the line is no event with any.
static bool find_separator(char *separator, Span line) {
    static const char SEPARATORS[] = {';', ',', '|', '\t', SEPARATOR_BLANKS};
    size_t most = 0;
    if (text_is_comment(line))
        return false;
    for (size_t i = 0; i < COUNT_OF(SEPARATORS); i++) {
        Cells cells;
        text_split(&cells, line, SEPARATORS[i]);
        size_t numbers = count_numbers(&cells);
        // "Recorded on 11 May 2020" is a title.
        bool is_prose = SEPARATORS[i] == SEPARATOR_BLANKS && numbers < ROLE_COUNT && numbers > 0 &&
                        !is_number(cells.items[0]) && cells.count > ROLE_COUNT;
        if (numbers > most && !is_prose) {
            most = numbers;
            *separator = SEPARATORS[i];
        }
    }
    return most >= MIN_NUMBERS;
}

// Returns how many of the four roles the line names.
static int read_labels(TextHeader *header, Span line, char separator) {
    Cells cells;
    while (line.at < line.end && *line.at && strchr("#%/ ", *line.at))
        line.at++;
    text_split(&cells, line, separator);
    header->count = MIN(cells.filled, MAX_COLUMNS);
    unsigned roles = 0;
    for (size_t i = 0; i < header->count; i++) {
        header->labels[i] = column_label(cells.items[i].at, span_size(cells.items[i]));
        roles |= 1U << header->labels[i].role;
    }
    return __builtin_popcount(roles & ~(1U << ROLE_NONE));
}

bool text_has_table(Span lines) {
    while (lines.at < lines.end) {
        Span line = text_take_line(&lines);
        char separator;
        TextHeader header;
        if (find_separator(&separator, line) ||
            read_labels(&header, line, SEPARATOR_ANY) == ROLE_COUNT)
            return true;
    }
    return false;
}

// Keeps the names in a sentence such as "# columns: t in us, x, y, p".
static void drop_other_words(TextHeader *header) {
    size_t kept = 0;
    for (size_t i = 0; i < header->count; i++) {
        Label label = header->labels[i];
        if (label.role != ROLE_NONE)
            header->labels[kept++] = label;
        else if (label.unit && kept > 0)
            header->labels[kept - 1].unit = label.unit;
    }
    header->count = kept;
}

static bool has_digit(Span text) {
    while (text.at < text.end && !isdigit((unsigned char)*text.at))
        text.at++;
    return text.at < text.end;
}

// `width` is the number of cells in the first event.
static bool read_header(TextHeader *header, TextLine line, char separator, size_t width) {
    TextHeader strict = {.line = line, .unit = header->unit}, loose = strict;
    bool is_comment = text_is_comment(line.text);
    int named = read_labels(&strict, line.text, separator);
    if ((named < ROLE_COUNT || strict.count != width) &&
        read_labels(&loose, line.text, SEPARATOR_ANY) == ROLE_COUNT) {
        if (loose.count != width && width == ROLE_COUNT &&
            (is_comment || named < ROLE_COUNT || separator == SEPARATOR_BLANKS))
            drop_other_words(&loose);
        if (loose.count == width) {
            *header = loose;
            return true;
        }
    }
    // The more a line looks like prose, the more names it takes.
    bool lined_up = strict.count == width;
    bool plain = lined_up && separator != SEPARATOR_BLANKS && !has_digit(line.text);
    if (is_comment ? named < 3 || !lined_up : named < (plain ? 1 : 2))
        return false;
    *header = strict;
    return true;
}

// Reads a row of units under the header, or a note such as "# time unit: ms".
static bool read_units(TextHeader *header, Span line, char separator) {
    Label note = column_label(line.at, span_size(line));
    TimeUnit unit = note.role == ROLE_T && !has_digit(line) ? note.unit : TIME_UNIT_AUTO;
    Cells cells;
    text_split(&cells, line, separator);
    for (size_t i = 0; i < header->count && cells.filled <= header->count && i < cells.filled; i++)
        if (header->labels[i].role == ROLE_T && !has_digit(cells.items[i]) &&
            !text_is_comment(line))
            unit = column_label(cells.items[i].at, span_size(cells.items[i])).unit;
    header->unit = unit ? unit : header->unit;
    return unit;
}

// The whole number after `key` and any punctuation, or 0. Moves `*text` past it.
static int64_t number_after(const char **text, const char *key) {
    const char *at = strcasestr(*text, key);
    if (!at)
        return 0;
    at += strlen(key);
    at += strspn(at, " \t:=,;|\"x");
    char *end;
    int64_t number = strtoll(at, &end, 10);
    *text = end;
    return MAX(number, 0);
}

// Reads a line of just two whole numbers, whose separator need not be that of the events.
static bool read_bare_size(Preamble *preamble, Span line) {
    for (const char *separator = " ,;x"; *separator; separator++) {
        Cells cells;
        Number width, height;
        text_split(&cells, line, *separator);
        if (cells.filled != 2 || !text_number(&width, cells.items[0], '\0') ||
            !text_number(&height, cells.items[1], '\0') || width.value.billionths ||
            height.value.billionths || width.value.whole <= 0 || height.value.whole <= 0)
            continue;
        preamble->width = width.value.whole;
        preamble->height = height.value.whole;
        return true;
    }
    return false;
}

// Reads "%geometry:1280,720", and "width" or "height" with a value.
static bool read_named_size(Preamble *preamble, Span line) {
    char text[256];
    snprintf(text, sizeof text, "%.*s", (int)MIN(span_size(line), sizeof text - 1), line.at);
    const char *at = text;
    int64_t width = number_after(&at, "geometry"), height = number_after(&at, "");
    if (!width || !height) {
        width = number_after(&(const char *){text}, "width");
        height = number_after(&(const char *){text}, "height");
    }
    preamble->width = width ? width : preamble->width;
    preamble->height = height ? height : preamble->height;
    return width || height;
}

static bool read_preamble_line(Preamble *preamble, TextLine line, char separator, size_t width,
                               Error *err) {
    if (text_is_empty(line.text) || read_header(&preamble->header, line, separator, width) ||
        read_bare_size(preamble, line.text) || read_named_size(preamble, line.text) ||
        read_units(&preamble->header, line.text, separator) || text_is_comment(line.text) ||
        (span_size(line.text) <= 16 && memmem(line.text.at, span_size(line.text), "sep=", 4)))
        return true;
    Cells cells;
    text_split(&cells, line.text, separator);
    size_t numbers = count_numbers(&cells);
    if (numbers >= (preamble->header.count ? 1 : 2) && cells.count == width &&
        (preamble->header.count || is_number(cells.items[0]) || separator != SEPARATOR_BLANKS))
        FAIL(err, ERR_UNREADABLE, "line %" PRIu64 " (\"%.*s\"): a value is not a number",
             line.number, SPAN_QUOTED(line.text));
    if (preamble->skipped++ == 0)
        preamble->first_skipped = line;
    return true;
}

// The names that pandas gives to columns that have none.
static bool is_numbering(Span line) {
    line.at += line.at < line.end && *line.at == ',';
    return span_size(line) == 7 && memcmp(line.at, "0,1,2,3", 7) == 0;
}

bool text_find_first_event(TextLine *first, char *separator, Span lines, Error *err) {
    for (first->number = 1; lines.at < lines.end; first->number++) {
        first->text = text_take_line(&lines);
        if (find_separator(separator, first->text) &&
            !(first->number == 1 && lines.at < lines.end && is_numbering(first->text)))
            return true;
    }
    FAIL(err, ERR_NO_EVENTS,
         "the file has no events: no line near its start holds x, y, time and polarity");
}

bool text_read_preamble(TextHeader *header, Span lines, char separator, size_t width, Sink *sink,
                        Error *err) {
    Preamble preamble = {};
    for (uint64_t number = 1; lines.at < lines.end; number++) {
        TextLine line = {text_take_line(&lines), number};
        if (is_numbering(line.text))
            sink_warn(sink, "took line 1 as the columns' numbers, not as an event");
        else
            TRY(read_preamble_line(&preamble, line, separator, width, err));
    }
    if (preamble.width && preamble.height)
        sink_set_size(sink, preamble.width, preamble.height);
    if (preamble.skipped)
        sink_warn(sink, "skipped %zu line%s of text above the events, from line %" PRIu64,
                  preamble.skipped, preamble.skipped == 1 ? "" : "s",
                  preamble.first_skipped.number);
    *header = preamble.header;
    return true;
}
