#include "service/events/formats/text_layout.h"

#include <inttypes.h>
#include <string.h>

#include "common/buffers.h"
#include "service/events/formats/text_preamble.h"

enum { SAMPLE_ROWS = BUFFER_SIZE(4096) };

// Takes lines off until one has cells that fit the layout. The reader reports the others later.
static bool next_row(Cells *cells, TextLine *line, Span *lines, const TextLayout *layout) {
    while (lines->at < lines->end) {
        *line = (TextLine){text_take_line(lines), line->number + 1};
        if (text_is_empty(line->text) || text_is_comment(line->text))
            continue;
        text_split(cells, line->text, layout->separator);
        if (text_layout_fits(layout, cells))
            return true;
    }
    return false;
}

// What the sample shows of one mark, the point or the comma.
typedef struct {
    bool decimal, thousands; // some number can only be read so
    TextLine either;         // the first that can be read both ways
} MarkUse;

static MarkUse find_mark_use(char mark, Span lines, TextLine line, const TextLayout *layout) {
    MarkUse use = {};
    Cells cells;
    if (!memchr(lines.at, mark, span_size(lines)) ||
        (mark == layout->separator && !memchr(lines.at, '"', span_size(lines))))
        return use;
    for (size_t row = 0;
         row < SAMPLE_ROWS && !use.decimal && next_row(&cells, &line, &lines, layout); row++)
        for (size_t i = 0; i < MIN(cells.filled, MAX_COLUMNS); i++) {
            Number number;
            if (!text_number(&number, cells.items[i], '\0'))
                use.thousands |= text_number(&number, cells.items[i], mark);
            else if (number.mark == mark && !number.grouped)
                use.decimal = true;
            else if (number.mark == mark && !use.either.number)
                use.either = (TextLine){cells.items[i], line.number};
        }
    return use;
}

// `before` is the line before `lines`.
static bool find_thousands(TextLayout *layout, Span lines, TextLine before, const Reading *reading,
                           Error *err) {
    TimeUnit unit = reading->options->time_unit;
    static const char MARKS[] = ",.";
    const MarkUse uses[] = {find_mark_use(MARKS[0], lines, before, layout),
                            find_mark_use(MARKS[1], lines, before, layout)};
    for (size_t i = 0; i < COUNT_OF(uses) && !layout->thousands; i++) {
        char mark = MARKS[i];
        MarkUse use = uses[i];
        // Points separate thousands only where commas begin fractions, so semicolons separate
        // cells.
        bool in_doubt = use.either.number && (mark == ',' || layout->separator == ';');
        if (use.decimal || !(use.thousands || in_doubt))
            continue;
        use.thousands |= uses[1 - i].decimal;
        if (!use.thousands && !unit)
            FAIL(err, ERR_AMBIGUOUS,
                 "line %" PRIu64 ": \"%.*s\" may have a fraction or a thousands separator; set "
                 "time_unit to s or ms for a fraction, or to us or ns for thousands",
                 use.either.number, SPAN_QUOTED(use.either.text));
        if (use.thousands || unit == TIME_UNIT_US || unit == TIME_UNIT_NS) {
            layout->thousands = mark;
            sink_warn(reading->sink, "took \"%c\" as a thousands separator", mark);
        }
    }
    return true;
}

static size_t read_sample(Value *values, Span lines, const TextLayout *layout) {
    Cells cells;
    TextLine line = {};
    size_t rows = 0;
    for (; rows < SAMPLE_ROWS && next_row(&cells, &line, &lines, layout); rows++)
        for (size_t i = 0; i < MIN(cells.count, layout->max_cells); i++) {
            Number number;
            if (text_number(&number, cells.items[i], layout->thousands))
                values[rows * layout->max_cells + i] = number.value;
        }
    return rows;
}

// R leaves the column of row numbers out of its header.
static bool starts_with_row_numbers(const Sample *sample) {
    for (size_t row = 0; row < sample->rows; row++)
        if (sample->values[row * sample->width].whole !=
            (int64_t)row + (sample->values->whole == 1))
            return false;
    return true;
}

static bool align_header(TextHeader *header, const Sample *sample, Error *err) {
    if (header->count == 0 || header->count == sample->width)
        return true;
    if (header->count + 1 != sample->width || !starts_with_row_numbers(sample))
        FAIL(err, ERR_AMBIGUOUS,
             "there are %zu values, but line %" PRIu64 " names %zu columns; if no number is split "
             "by a comma, name every column with the columns option, with _ for one to skip",
             sample->width, header->line.number, header->count);
    memmove(header->labels + 1, header->labels, header->count++ * sizeof(Label));
    header->labels[0] = (Label){ROLE_NONE, TIME_UNIT_AUTO};
    return true;
}

static bool settle_columns(TextLayout *layout, TextHeader *header, Span lines,
                           const Reading *reading, Error *err) {
    if (layout->max_cells > MAX_COLUMNS)
        FAIL(err, ERR_LIMIT, "a line can have at most %d columns", MAX_COLUMNS);
    AUTO(free) Value *values = allocate(SAMPLE_ROWS * layout->max_cells, sizeof(Value), err);
    TRY(values);
    Sample sample = {values, read_sample(values, lines, layout), layout->max_cells, nullptr,
                     header->unit};
    if (!reading->options->columns)
        TRY(align_header(header, &sample, err));
    if (header->count == sample.width)
        sample.labels = header->labels;
    return columns_settle(&layout->columns, &sample, reading, err);
}

bool text_layout_find(TextLayout *layout, Span *lines, uint64_t *lines_read, const Reading *reading,
                      Error *err) {
    *layout = (TextLayout){};
    TextLine first;
    TRY(text_find_first_event(&first, &layout->separator, *lines, err));
    Cells cells;
    text_split(&cells, first.text, layout->separator);
    TextHeader header;
    TRY(text_read_preamble(&header, (Span){lines->at, first.text.at}, layout->separator,
                           cells.filled, reading->sink, err));
    lines->at = first.text.at;
    *lines_read = first.number - 1;

    layout->max_cells = MAX(cells.filled, header.count);
    layout->min_cells = MIN(cells.count, layout->max_cells);
    TRY(find_thousands(layout, *lines, (TextLine){.number = *lines_read}, reading, err));
    if (!settle_columns(layout, &header, *lines, reading, err))
        FAIL_CONTEXT(err, "line %" PRIu64 " (\"%.*s\")", first.number, SPAN_QUOTED(first.text));
    return true;
}
