// What the name of a column says about its role and its unit.
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "service/events/tables/columns.h"

// Each list has a space on both sides of every word.
static const char *const ROLE_WORDS[] = {
    [ROLE_X] = " x xs col cols column xpos posx xcoord xaddr xaddress ",
    [ROLE_Y] = " y ys row rows ypos posy ycoord yaddr yaddress ",
    [ROLE_T] = " t ts time times timestamp timestamps stamp stamps tstamp ",
    [ROLE_P] = " p ps pol pols polarity polarities on onoff sign ",
};
static const char *const UNIT_WORDS[] = {
    [TIME_UNIT_AUTO] = "",
    [TIME_UNIT_S] = " s sec secs second seconds ",
    [TIME_UNIT_MS] = " ms msec msecs millis millisec millisecond milliseconds ",
    [TIME_UNIT_US] = " us usec usecs micros microsec microsecond microseconds mus musec ",
    [TIME_UNIT_NS] = " ns nsec nsecs nanos nanosec nanosecond nanoseconds ",
};
static const char *const PREFIX_WORDS[] = {[TIME_UNIT_AUTO] = "",
                                           [TIME_UNIT_S] = "",
                                           [TIME_UNIT_MS] = " m milli ",
                                           [TIME_UNIT_US] = " u mu micro ",
                                           [TIME_UNIT_NS] = " n nano "};
static const char *const FILLER_WORDS[] = {
    " event events ev field in is off px pixel pixels pos position coord coords coordinate "
    "coordinates addr address loc location value unit units are milli micro mu nano "};

enum { MAX_WORD = 32 };

// The number of the list that has the word, or `otherwise`.
static size_t find_word(const char *const *lists, size_t count, size_t otherwise, const char *word,
                        size_t length) {
    char spaced[MAX_WORD + 3] = " ";
    memcpy(spaced + 1, word, length);
    spaced[length + 1] = ' ';
    for (size_t i = 0; i < count; i++)
        if (strstr(lists[i], spaced))
            return i;
    return otherwise;
}
#define FIND_WORD(lists, ...) find_word(lists, COUNT_OF(lists), __VA_ARGS__)

static Label word_label(const char *word, size_t length) {
    Label label = {FIND_WORD(ROLE_WORDS, ROLE_NONE, word, length),
                   FIND_WORD(UNIT_WORDS, TIME_UNIT_AUTO, word, length)};
    // "timestampUs" is two words.
    for (size_t cut = 1; cut < length && label.role == ROLE_NONE && !label.unit; cut++)
        if (FIND_WORD(ROLE_WORDS, ROLE_NONE, word, cut) == ROLE_T) {
            label.unit = FIND_WORD(UNIT_WORDS, TIME_UNIT_AUTO, word + cut, length - cut);
            label.role = label.unit ? ROLE_T : ROLE_NONE;
        }
    return label;
}

// In lower case, or 0 for no letter. The micro sign and Greek mu end in these bytes, and read as u.
static char letter(char c) {
    if (c == '\xb5' || c == '\xbc')
        return 'u';
    return isalpha((unsigned char)c) ? (char)tolower((unsigned char)c) : '\0';
}

// Whether the text ends in what another encoding makes of the micro sign.
static bool ends_in_lost_mu(const char *text, size_t length) {
    return (length >= 1 && (text[length - 1] == '?' || text[length - 1] == '\xe6')) ||
           (length >= 3 && memcmp(text + length - 3, "\xef\xbf\xbd", 3) == 0);
}

// The number that ends the text, as in "t (1e-6 " and "t [10^-3 ". 1 if there is none, or if it is
// part of a name, as in "t2"; 0 if it cannot be read.
static double factor_before(const char *text, size_t length) {
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '*'))
        length--;
    size_t start = length;
    while (start > 0 && text[start - 1] && strchr("0123456789.eE^-/", text[start - 1]))
        start--;
    while (start < length && !isdigit((unsigned char)text[start]) && text[start] != '.')
        start++;
    if (start == length || !isdigit((unsigned char)text[length - 1]) ||
        (start > 0 && isalpha((unsigned char)text[start - 1]) && text[start - 1] != 'x'))
        return 1;
    char number[MAX_WORD], *end;
    snprintf(number, sizeof number, "%.*s", (int)(length - start), text + start);
    double factor = strtod(number, &end);
    if (*end == '^')
        factor = pow(factor, strtod(end + 1, &end));
    else if (*end == '/')
        factor /= strtod(end + 1, &end);
    return *end ? 0 : factor;
}

// What a unit comes to after `text`, which may end in a prefix or a factor. Each unit is a
// thousandth of the one before.
static TimeUnit unit_after(TimeUnit unit, const char *text, size_t length, TimeUnit prefix) {
    if (unit == TIME_UNIT_S && ends_in_lost_mu(text, length))
        return TIME_UNIT_US;
    if (unit == TIME_UNIT_S && prefix && strchr(" -_$", text[length - 1]))
        return prefix;
    double factor = factor_before(text, length);
    for (TimeUnit scaled = TIME_UNIT_S; scaled <= TIME_UNIT_NS; scaled++)
        if (fabs(factor * pow(1000, (int)scaled - (int)unit) - 1) < 1e-9)
            return scaled;
    return TIME_UNIT_OTHER;
}

Label column_label(const char *name, size_t length) {
    Label label = {ROLE_NONE, TIME_UNIT_AUTO};
    bool in_remark = false, foreign = false;
    TimeUnit prefix = TIME_UNIT_AUTO; // that the previous word stands for
    for (size_t at = 0; at < length;) {
        char word[MAX_WORD];
        size_t size = 0;
        while (at < length && size < MAX_WORD && letter(name[at]))
            word[size++] = letter(name[at++]);
        if (size == 0) {
            in_remark |= label.role != ROLE_NONE && (name[at] == '(' || name[at] == '[');
            at++;
            continue;
        }
        Label part = word_label(word, size);
        if (part.unit)
            label.unit = unit_after(part.unit, name, at - size, prefix);
        prefix = FIND_WORD(PREFIX_WORDS, TIME_UNIT_AUTO, word, size);
        if (in_remark)
            continue;
        if (part.role != ROLE_NONE) {
            foreign |= label.role != ROLE_NONE && label.role != part.role;
            label.role = part.role;
        } else if (!part.unit) { // "x_flow" and "exposure time" are other things
            foreign |= FIND_WORD(FILLER_WORDS, 1, word, size) != 0;
        }
    }
    if (foreign)
        label.role = ROLE_NONE;
    return label;
}
