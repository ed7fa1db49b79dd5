#include "service/events/formats/text_cells.h"

#include <stdckdint.h>
#include <string.h>
#include <strings.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static Span trim(Span span) {
    while (span.at < span.end && is_blank(*span.at))
        span.at++;
    while (span.at < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

// Takes `prefix` off the span if it begins so, in any case.
static bool take(Span *span, const char *prefix) {
    size_t length = strlen(prefix);
    if (span_size(*span) < length || strncasecmp(span->at, prefix, length) != 0)
        return false;
    span->at += length;
    return true;
}

bool text_is_comment(Span line) {
    // A spreadsheet's error in the first cell is a damaged event.
    static const char *const ERRORS[] = {"#N/A",  "#VALUE!", "#DIV/0!", "#REF!",
                                         "#NUM!", "#NAME?",  "#NULL!"};
    line = trim(line);
    if (line.at == line.end || is_digit(*line.at))
        return false;
    for (size_t i = 0; i < COUNT_OF(ERRORS); i++)
        if (take(&line, ERRORS[i]))
            return false;
    return take(&line, "#") || take(&line, "\"#") || take(&line, "%") || take(&line, "//") ||
           take(&line, "```");
}

bool text_is_empty(Span line) {
    while (line.at < line.end && is_one_of(*line.at, " \t,;|\"\x1a")) // 1a ends a DOS file
        line.at++;
    return line.at == line.end;
}

// Drops a comment at the end, and what wraps the whole line: the brackets of a printed tuple, or
// the quotes of a spreadsheet that took the line for one cell.
static Span unwrap(Span line) {
    const char *comment = memmem(line.at, span_size(line), " # ", 3);
    if (comment && !memchr(line.at, '"', span_size(line)))
        line.end = comment;
    if (span_size(line) < 2)
        return line;
    char closer = *line.at == '(' ? ')' : *line.at == '[' ? ']' : *line.at == '"' ? '"' : '\0';
    if (closer && memchr(line.at + 1, closer, span_size(line) - 1) == line.end - 1)
        return (Span){line.at + 1, line.end - 1};
    return line;
}

static bool separates(char c, char separator) {
    if (separator == SEPARATOR_ANY)
        return is_one_of(c, " \t,;:|=");
    return separator == SEPARATOR_BLANKS ? is_blank(c) : c == separator;
}

// Takes the cell that `line` begins with, and leaves the separator after it.
static Span take_cell(Span *line, char separator, bool in_runs) {
    const char *at = line->at;
    for (char closer = '\0'; at < line->end; at++) {
        if (closer) {
            closer = *at == closer ? '\0' : closer;
        } else if (is_digit(*at)) {
            continue;
        } else if (*at == '"' || (separator == SEPARATOR_BLANKS && (*at == '(' || *at == '['))) {
            closer = *at == '"' ? '"' : *at == '(' ? ')' : ']';
        } else if (separates(*at, separator)) {
            // The unit in "t [us] x y p" belongs to the name before it.
            if (!in_runs || *at != ' ' || at + 1 == line->end || !is_one_of(at[1], "(["))
                break;
        }
    }
    Span cell = trim((Span){line->at, at});
    line->at = at;
    if (span_size(cell) >= 2 && (*cell.at == '"' || *cell.at == '\'') && cell.end[-1] == *cell.at)
        return trim((Span){cell.at + 1, cell.end - 1});
    return cell;
}

void text_split(Cells *cells, Span line, char separator) {
    bool in_runs = separator == SEPARATOR_BLANKS || separator == SEPARATOR_ANY;
    line = unwrap(line);
    cells->count = cells->filled = 0;
    for (;; line.at++) {
        while (in_runs && line.at < line.end && separates(*line.at, separator))
            line.at++;
        if (in_runs && line.at == line.end)
            return;
        Span cell = take_cell(&line, separator, in_runs);
        if (cells->count < MAX_COLUMNS)
            cells->items[cells->count] = cell;
        cells->count++;
        if (cell.at < cell.end)
            cells->filled = cells->count;
        if (line.at == line.end)
            return;
    }
}

enum { MAX_DIGITS = 96, FRACTION_DIGITS = 9 };

// A number without its sign: 0.items times ten to the power `point`.
typedef struct {
    uint8_t items[MAX_DIGITS];
    int count, point;
} Digits;

static int take_digits(Digits *digits, Span *cell) {
    int before = digits->count, count = before;
    const char *at = cell->at;
    while (at < cell->end && is_digit(*at) && count < MAX_DIGITS)
        digits->items[count++] = (uint8_t)(*at++ - '0');
    cell->at = at;
    digits->count = count;
    return count - before;
}

// Spaces of three widths and the apostrophe can only separate thousands.
static bool take_thousands_mark(Span *cell, char thousands) {
    if (cell->at == cell->end || ((*cell->at == '.' || *cell->at == ',') && *cell->at != thousands))
        return false;
    return take(cell, ".") || take(cell, ",") || take(cell, " ") || take(cell, "'") ||
           take(cell, "\xc2\xa0") || take(cell, "\xe2\x80\xaf");
}

static bool take_mantissa(Digits *digits, Number *number, Span *cell, char thousands) {
    int leading = take_digits(digits, cell);
    bool can_group = leading >= 1 && leading <= 3 && digits->items[0] != 0;
    while (can_group && take_thousands_mark(cell, thousands))
        TRY(take_digits(digits, cell) == 3);
    digits->point = digits->count;
    if (cell->at < cell->end && (*cell->at == '.' || *cell->at == ',')) {
        number->mark = *cell->at++;
        number->value.kind = VALUE_REAL;
        int decimals = take_digits(digits, cell);
        number->grouped = can_group && decimals == 3 && cell->at == cell->end;
        TRY(number->mark != thousands && (number->mark == '.' || (decimals > 0 && leading > 0)));
    }
    return digits->count > 0;
}

// True for a minus, which may be the typographer's.
static bool take_sign(Span *cell) {
    if (cell->at == cell->end || is_digit(*cell->at) || take(cell, "+"))
        return false;
    return take(cell, "-") || take(cell, "\xe2\x88\x92");
}

static bool take_exponent(Digits *digits, Span *cell) {
    bool negative = take_sign(cell);
    const char *first = cell->at;
    int exponent = 0;
    while (cell->at < cell->end && is_digit(*cell->at) && exponent < 1000)
        exponent = 10 * exponent + (*cell->at++ - '0');
    digits->point += negative ? -exponent : exponent;
    return cell->at > first;
}

static uint8_t digit_at(const Digits *digits, int place) {
    return place >= 0 && place < digits->count ? digits->items[place] : 0;
}

// Digits past the billionths are cut off, which cannot change how a time rounds.
static bool digits_to_value(Value *value, const Digits *digits, bool negative) {
    for (int place = 0; place < digits->point; place++)
        TRY(!ckd_mul(&value->whole, value->whole, 10) &&
            !ckd_add(&value->whole, value->whole, digit_at(digits, place)));
    if (digits->point < digits->count)
        for (int place = digits->point; place < digits->point + FRACTION_DIGITS; place++)
            value->billionths = 10 * value->billionths + digit_at(digits, place);
    if (negative) {
        value->whole = -value->whole - (value->billionths > 0);
        value->billionths = (BILLION - value->billionths) % BILLION;
    }
    return true;
}

static bool read_boolean(Value *value, Span cell) {
    value->whole = take(&cell, "true") || take(&cell, "on");
    return (value->whole || take(&cell, "false") || take(&cell, "off")) && cell.at == cell.end;
}

bool text_number(Number *number, Span cell, char thousands) {
    *number = (Number){.value.kind = VALUE_INTEGER};
    if (cell.at < cell.end && (unsigned char)((*cell.at | 0x20) - 'a') < 26)
        return read_boolean(&number->value, cell);
    Digits digits;
    digits.count = 0;
    bool negative = take_sign(&cell);
    TRY(take_mantissa(&digits, number, &cell, thousands));
    if (cell.at < cell.end && (*cell.at | 0x20) == 'e') {
        cell.at++;
        TRY(take_exponent(&digits, &cell));
        number->value.kind = VALUE_REAL;
        number->rounded = digits.point > 9 && digits.point - digits.count >= 3;
    }
    return cell.at == cell.end && digits_to_value(&number->value, &digits, negative);
}
