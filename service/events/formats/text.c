// Plain text and CSV, one event a line. No specification exists, only habits.
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "common/ordered.h"
#include "service/events/formats.h"
#include "service/events/formats/text_fast.h"
#include "service/events/formats/text_preamble.h"

enum {
    HEAD_BYTES = 1 << 18, // holds all above the events, and the sample
    BATCH_EVENTS = 4096,
    // R writes 1e+09 for that very number, so only a run of such times shows that digits were lost.
    ROUNDED_RUN = 16,
};

typedef struct {
    const Reading *reading;
    TextInput *input;
    TextLayout layout;
    TextLayout early_layout; // a copy that threads can read while `layout` learns more
    uint64_t line;           // the number of the last one read
    uint64_t events;         // so far, with those in `batch`
    int64_t last_t_us;
    // The latest run of rounded times: its length, and `events` after it.
    uint64_t rounded, rounded_until;
    Error rounding; // describes that run
    size_t batched;
    Event batch[BATCH_EVENTS];
} TextReader;

static Match text_probe(Bytes head, const char *name) {
    static const char *const EXTENSIONS[] = {".txt", ".csv", ".tsv"};
    const char *extension = name ? strrchr(name, '.') : nullptr;
    bool named = false;
    for (size_t i = 0; extension && i < COUNT_OF(EXTENSIONS); i++)
        named |= strcasecmp(extension, EXTENSIONS[i]) == 0;
    Match match = named ? MATCH_NAMED : MATCH_PLAUSIBLE;
    if (text_is_utf16(head))
        return head.size >= 4 && (named || !head.data[2] != !head.data[3]) ? match : MATCH_NO;
    // Damage further on is for the reader to report, with its line.
    for (size_t i = 0; i < MIN(head.size, 256); i++)
        if (head.data[i] < '\t')
            return MATCH_NO;
    const char *text = (const char *)head.data;
    return named || text_has_table((Span){text, text + head.size}) ? match : MATCH_NO;
}

static void count_events(TextReader *reader, const Event *events, size_t count) {
    reader->events += count;
    if (count > 0)
        reader->last_t_us = events[count - 1].t_us;
}

static void add_to_batch(TextReader *reader, size_t count) {
    count_events(reader, reader->batch + reader->batched, count);
    reader->batched += count;
}

static bool flush(TextReader *reader, Error *err) {
    size_t count = reader->batched;
    reader->batched = 0;
    return sink_write(reader->reading->sink, reader->batch, count, err);
}

// Stating the unit accepts rounded times as they are.
static bool refuse_rounded_times(const TextReader *reader, Error *err) {
    if (reader->reading->options->time_unit)
        return true;
    *err = reader->rounding;
    return false;
}

static bool note_rounded_time(TextReader *reader, Span cell, Error *err) {
    if (reader->rounded == 0 || reader->rounded_until != reader->events) {
        reader->rounded = 0;
        error_set(&reader->rounding, ERR_AMBIGUOUS,
                  "the time \"%.*s\" has lost its last digits, as in a spreadsheet; export the "
                  "times in full, or set time_unit to take them as they are",
                  SPAN_QUOTED(cell));
    }
    reader->rounded_until = reader->events + 1;
    return ++reader->rounded < ROUNDED_RUN || refuse_rounded_times(reader, err);
}

static bool read_row(TextReader *reader, Event *event, const Cells *cells, Error *err) {
    TextLayout *layout = &reader->layout;
    if (!text_layout_fits(layout, cells))
        FAIL(err, ERR_UNREADABLE, "expected %zu values, but found %zu", layout->max_cells,
             cells->filled);
    Value row[ROLE_COUNT];
    for (Role role = 0; role < ROLE_COUNT; role++) {
        size_t column = layout->columns.of[role];
        if (column >= cells->count || span_size(cells->items[column]) == 0)
            FAIL(err, ERR_UNREADABLE, "column %zu has no value", column + 1);
        Span cell = cells->items[column];
        Number number;
        if (!text_number(&number, cell, layout->thousands))
            FAIL(err, ERR_UNREADABLE, "\"%.*s\" in column %zu is not a number, or is out of range",
                 SPAN_QUOTED(cell), column + 1);
        if (role == ROLE_T && number.rounded)
            TRY(note_rounded_time(reader, cell, err));
        row[role] = number.value;
    }
    return columns_event(&layout->columns, event, row, err);
}

// Whether the time steps back to what the previous one would be without its last digits.
static bool time_is_cut(const TextReader *reader, int64_t t_us) {
    bool has_fraction = reader->layout.columns.unit == TIME_UNIT_S;
    int64_t last = reader->last_t_us;
    for (int64_t scale = 10; t_us >= 0 && t_us < last && scale <= INT64_MAX / 10; scale *= 10)
        if (has_fraction ? t_us == last - last % scale
                         : scale <= last && (t_us == last / scale || t_us == last / scale + 1))
            return true;
    return false;
}

// For a last line with no line end: whether it stops before its values do.
static bool is_cut_short(const TextReader *reader, const Cells *cells) {
    const TextLayout *layout = &reader->layout;
    size_t last_column = 0;
    for (Role role = 0; role < ROLE_COUNT; role++)
        last_column = MAX(last_column, layout->columns.of[role]);
    if (cells->count < layout->min_cells || cells->filled <= last_column)
        return true;
    if (cells->count != last_column + 1)
        return false;
    Span cell = cells->items[last_column];
    Number number;
    int64_t t_us;
    if (!text_number(&number, cell, layout->thousands))
        return true;
    return last_column == layout->columns.of[ROLE_T] &&
           value_to_us(&t_us, number.value, layout->columns.unit) && time_is_cut(reader, t_us);
}

static bool read_line(TextReader *reader, Span *lines, Error *err) {
    Span line = text_take_line(lines);
    reader->line++;
    if (text_is_empty(line) || text_is_comment(line))
        return true;
    Cells cells;
    text_split(&cells, line, reader->layout.separator);
    if (line.end == lines->end && reader->events > 0 && is_cut_short(reader, &cells)) {
        sink_warn(reader->reading->sink, "dropped the last line (%" PRIu64 "), which is cut short",
                  reader->line);
        return true;
    }
    if (!read_row(reader, &reader->batch[reader->batched], &cells, err))
        FAIL_CONTEXT(err, "event %" PRIu64 ", line %" PRIu64 " (\"%.*s\")", reader->events + 1,
                     reader->line, SPAN_QUOTED(line));
    add_to_batch(reader, 1);
    return true;
}

// Where the last of the lines that have a line end ends.
static const char *last_line_end(Span lines) {
    while (lines.end > lines.at && lines.end[-1] != '\n' && lines.end[-1] != '\r')
        lines.end--;
    return lines.end;
}

static bool read_lines(TextReader *reader, Span lines, Error *err) {
    const char *ended = last_line_end(lines);
    while (lines.at < lines.end) {
        Span clean = {lines.at, ended};
        size_t count =
            text_read_clean_lines(reader->batch + reader->batched, BATCH_EVENTS - reader->batched,
                                  &clean, &reader->layout);
        lines.at = clean.at;
        reader->line += count;
        add_to_batch(reader, count);
        if (reader->batched < BATCH_EVENTS && lines.at < lines.end)
            TRY(read_line(reader, &lines, err));
        if (reader->batched == BATCH_EVENTS)
            TRY(flush(reader, err));
    }
    return true;
}

// Threads read a block up to its first line that is not clean. The rest is read in the file's
// order.
typedef struct {
    ARRAY(char) text;
    ARRAY(Event) events;
    Span rest;
} Block;

static void release_block(void *item) {
    Block *block = item;
    free(block->text.items);
    free(block->events.items);
}

static bool plan_block(void *context, void *item, bool *done, Error *err) {
    TextReader *reader = context;
    Block *block = item;
    Span lines;
    TRY(text_input_read(reader->input, &lines, 0, err));
    size_t size = span_size(lines);
    *done = size == 0;
    TRY(RESERVE(block->text, size + SOURCE_PADDING, err));
    memcpy(block->text.items, lines.at, size + SOURCE_PADDING);
    block->rest = (Span){block->text.items, block->text.items + size};
    return true;
}

static bool parse_block(void *context, void *item, void *, Error *err) {
    const TextReader *reader = context;
    Block *block = item;
    Span clean = {block->rest.at, last_line_end(block->rest)};
    size_t room = span_size(clean) / strlen("0 0 0 0\n") + 1;
    TRY(RESERVE(block->events, room, err));
    block->events.count =
        text_read_clean_lines(block->events.items, room, &clean, &reader->early_layout);
    block->rest.at = clean.at;
    return true;
}

static bool commit_block(void *context, void *item, Error *err) {
    TextReader *reader = context;
    Block *block = item;
    size_t count = block->events.count;
    reader->line += count;
    count_events(reader, block->events.items, count);
    return flush(reader, err) &&
           sink_write(reader->reading->sink, block->events.items, count, err) &&
           read_lines(reader, block->rest, err);
}

static bool read_blocks(TextReader *reader, Error *err) {
    reader->early_layout = reader->layout;
    Stages stages = {.context = reader,
                     .item_size = sizeof(Block),
                     .release_item = release_block,
                     .plan = plan_block,
                     .work = parse_block,
                     .commit = commit_block};
    return ordered_run(&stages, reading_threads(reader->reading), err);
}

static bool text_read(const Reading *reading, Error *err) {
    AUTO(text_input_close) TextInput *input = text_input_open(reading->source, err);
    TRY(input);
    AUTO(free) TextReader *reader = NEW(TextReader, err);
    TRY(reader);
    reader->reading = reading;
    reader->input = input;
    Span lines;
    TRY(text_input_read(input, &lines, HEAD_BYTES, err));
    TRY(text_layout_find(&reader->layout, &lines, &reader->line, reading, err));
    uint64_t first_line = reader->line + 1;
    TRY(read_lines(reader, lines, err));
    while (lines.at < lines.end && source_offset(reading->source) < SERIAL_BYTES)
        TRY(text_input_read(input, &lines, 0, err) && read_lines(reader, lines, err));
    if (lines.at < lines.end)
        TRY(read_blocks(reader, err));
    if (reader->rounded > 0 && reader->rounded == reader->events &&
        !refuse_rounded_times(reader, err))
        FAIL_CONTEXT(err, "line %" PRIu64, first_line);
    columns_finish(&reader->layout.columns, reading->sink);
    return flush(reader, err);
}

const Format format_text = {"text", text_probe, text_read};
