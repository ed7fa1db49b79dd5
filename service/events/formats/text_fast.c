#include "service/events/formats/text_fast.h"

#include <endian.h>
#include <string.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum { MAX_DIGITS = 19 }; // that always fit 64 bits

static const uint64_t POWERS_OF_TEN[MAX_DIGITS + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}; // doubles hold these exactly

// Eight characters, the first in the lowest byte, with each digit turned into its value.
INLINE uint64_t load_digits(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word) ^ EACH_BYTE('0');
}

// Sets the top bit of bytes above 9. A carry can only spoil the bytes after the first such.
INLINE uint64_t mark_others(uint64_t word) {
    return ((word + EACH_BYTE(0x80 - 10)) | word) & EACH_BYTE(0x80);
}

// Each multiplication joins neighbours: digits into pairs, pairs into fours, fours into eight.
INLINE uint64_t join_digits(uint64_t word) {
    word = (word * (1 + (10 << 8)) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (1 + (100 << 16)) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return word * (1 + (UINT64_C(10000) << 32)) >> 32;
}

// Reads a run of digits, and returns how many. The number is right for up to MAX_DIGITS.
INLINE size_t read_digits(uint64_t *number, const char *at) {
    size_t count = 0;
    uint64_t word, others;
    for (*number = 0; !(others = mark_others(word = load_digits(at + count))); count += 8)
        *number = *number * POWERS_OF_TEN[8] + join_digits(word);
    unsigned last = (unsigned)__builtin_ctzll(others) / 8;
    uint64_t rest = join_digits(word << (56 - 8 * last) << 8);
    *number = count ? *number * POWERS_OF_TEN[last] + rest : rest;
    return count + last;
}

// The readers of cells return where the cell ends, or null.
INLINE const char *read_integer(Value *value, const char *at) {
    uint64_t number;
    size_t count = read_digits(&number, at);
    *value = (Value){.whole = (int64_t)number};
    return count - 1 < MAX_DIGITS && value->whole >= 0 ? at + count : nullptr;
}

// The first nine decimals of digits / 10^places, for up to MAX_DIGITS + 9 places.
INLINE uint64_t to_billionths(uint64_t digits, size_t places) {
    return places > 9 ? digits / POWERS_OF_TEN[places - 9] : digits * POWERS_OF_TEN[9 - places];
}

// Reads the exponent of a number such as 1.833000e-03, if that leaves the point among its digits
// or before them. `value` holds the digit before the point, and `decimals` the `count` after it.
INLINE const char *read_exponent(Value *value, const char *at, uint64_t decimals, size_t count) {
    TRY(value->whole <= 9 && count < MAX_DIGITS && (at[1] == '+' || at[1] == '-'));
    size_t tens = (uint8_t)(at[2] - '0'), ones = (uint8_t)(at[3] - '0');
    size_t places = at[1] == '+' ? count - (10 * tens + ones) : count + (10 * tens + ones);
    TRY(tens <= 9 && ones <= 9 && places <= MAX_DIGITS + 9);
    uint64_t digits = (uint64_t)value->whole * POWERS_OF_TEN[count] + decimals;
    uint64_t one = POWERS_OF_TEN[MIN(places, MAX_DIGITS)], rest = digits % one;
    value->whole = (int64_t)(digits / one);
    value->billionths = rest ? (uint32_t)to_billionths(rest, places) : 0;
    return value->whole >= 0 ? at + 4 : nullptr;
}

INLINE const char *read_fraction(Value *value, const char *at) {
    uint64_t decimals;
    size_t count = read_digits(&decimals, at);
    at += count;
    if ((*at | 0x20) == 'e')
        return read_exponent(value, at, decimals, count);
    TRY(count <= MAX_DIGITS);
    value->billionths = (uint32_t)to_billionths(decimals, count);
    return at;
}

INLINE const char *read_cell(Value *value, const char *at, Role role) {
    int64_t negative = role == ROLE_P && *at == '-';
    if (role == ROLE_P) {
        at += negative;
        *value = (Value){.whole = (uint8_t)(*at++ - '0')};
        TRY(value->whole <= 1);
    } else {
        TRY(at = read_integer(value, at));
    }
    if (__builtin_expect(*at == '.', role == ROLE_T))
        TRY(at = read_fraction(value, at + 1));
    // A polarity with a fraction is refused later, whatever its sign.
    value->whole = (value->whole ^ -negative) + negative;
    return at;
}

INLINE const char *read_line(Value row[ROLE_COUNT + 1], const char *at, const Role *roles,
                             size_t width, char separator) {
#pragma GCC unroll 4
    for (size_t column = 0; column < width; column++) {
        if (column > 0) {
            TRY(*at++ == separator);
            while (__builtin_expect(*at == ' ', 0))
                at++;
        }
        TRY(at = read_cell(&row[roles[column]], at, roles[column]));
    }
    return at;
}

// Inlined with constant roles, this keeps a row in registers.
INLINE size_t read_lines(Event *events, size_t room, Span *lines, const TextLayout *layout,
                         const Role *roles, size_t width) {
    const Columns columns = layout->columns;
    const char separator = layout->separator, *next = lines->at, *end = lines->end;
    size_t count = 0;
    for (; count < room && next < end; count++) {
        Value row[ROLE_COUNT + 1] = {};
        const char *at = read_line(row, next, roles, width, separator);
        if (!at || !columns_usual_event(&columns, &events[count], row))
            break;
        if (__builtin_expect(*at != '\n', 0)) {
            at += *at == separator;
            if (*at != '\r' && *at != '\n')
                break;
            at += *at == '\r' && at + 1 < end && at[1] == '\n';
        }
        next = at + 1;
    }
    lines->at = next;
    return count;
}

size_t text_read_clean_lines(Event *events, size_t room, Span *lines, const TextLayout *layout) {
    static const Role TXYP[] = {ROLE_T, ROLE_X, ROLE_Y, ROLE_P};
    static const Role XYPT[] = {ROLE_X, ROLE_Y, ROLE_P, ROLE_T};
    static const Role XYTP[] = {ROLE_X, ROLE_Y, ROLE_T, ROLE_P};
    if (layout->thousands)
        return 0;
    Role roles[MAX_COLUMNS];
    size_t width = layout->max_cells;
    for (size_t column = 0; column < width; column++)
        roles[column] = ROLE_NONE;
    for (Role role = 0; role < ROLE_COUNT; role++)
        roles[layout->columns.of[role]] = role;
    if (width == ROLE_COUNT && memcmp(roles, TXYP, sizeof TXYP) == 0)
        return read_lines(events, room, lines, layout, TXYP, ROLE_COUNT);
    if (width == ROLE_COUNT && memcmp(roles, XYPT, sizeof XYPT) == 0)
        return read_lines(events, room, lines, layout, XYPT, ROLE_COUNT);
    if (width == ROLE_COUNT && memcmp(roles, XYTP, sizeof XYTP) == 0)
        return read_lines(events, room, lines, layout, XYTP, ROLE_COUNT);
    return read_lines(events, room, lines, layout, roles, width);
}
