// Splits a line of text into cells, and reads a cell as a number.
#pragma once

#include "service/events/formats/text_input.h"
#include "service/events/tables/columns.h"

// A separator is a character, or one of these.
enum {
    SEPARATOR_BLANKS = ' ', // any run of spaces and tabs
    SEPARATOR_ANY = '\0',   // any run of blanks and punctuation, as in a comment
};

typedef struct {
    Span items[MAX_COLUMNS]; // without quotes and blanks around them
    size_t count;            // may pass MAX_COLUMNS; those cells are not kept
    size_t filled;           // the count without the empty cells at the end
} Cells;

typedef struct {
    Value value;
    char mark;    // the last point or comma, or 0
    bool grouped; // the marks could separate thousands, as in 1,234
    bool rounded; // an exponent stands in for the last digits of a large number, as in 1.6E+15
} Number;

bool text_is_comment(Span line);
// Whether the line has nothing but blanks and separators.
bool text_is_empty(Span line);
void text_split(Cells *cells, Span line, char separator);
// Reads a decimal number or a boolean. A point or a comma begins the fraction, unless it is the
// `thousands` mark, which may be 0.
bool text_number(Number *number, Span cell, char thousands);
