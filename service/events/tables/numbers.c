#include "service/events/tables/numbers.h"

#include <math.h>

NumberType number_type(NumberKind kind, size_t bytes, bool big_endian) {
    bool known = bytes == 2 || bytes == 4 || bytes == 8 || (bytes == 1 && kind != NUMBER_FLOAT);
    return known ? (NumberType){kind, (uint8_t)bytes, big_endian} : (NumberType){};
}

static inline Value split_double(double number) {
    if (!(fabs(number) < 0x1p63))
        return (Value){};
    int64_t whole = (int64_t)number;
    whole -= (double)whole > number;
    uint32_t billionths = (uint32_t)((number - (double)whole) * BILLION + 0.5);
    if (billionths == BILLION)
        return (Value){whole + 1, 0, VALUE_REAL};
    return (Value){whole, billionths, VALUE_REAL};
}

static double half_to_double(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    if (exponent == 31)
        return NAN;
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

INLINE Value load_one(const uint8_t *at, NumberKind kind, size_t bytes, bool big_endian) {
    uint64_t bits = 0;
    size_t spare_bits = 64 - 8 * bytes;
    memcpy(&bits, at, bytes);
    if (big_endian)
        bits = __builtin_bswap64(bits) >> spare_bits;
    if (kind == NUMBER_SIGNED)
        return (Value){(int64_t)(bits << spare_bits) >> spare_bits, 0, VALUE_INTEGER};
    if (kind == NUMBER_UNSIGNED)
        return (Value){(int64_t)bits, 0, bits <= INT64_MAX ? VALUE_INTEGER : VALUE_MISSING};
    if (bytes == 2)
        return split_double(half_to_double(bits));
    return split_double(bytes == 4 ? LOAD(float, &bits) : LOAD(double, &bits));
}

INLINE bool load_all(Value *values, const uint8_t *first, size_t stride, size_t count,
                     NumberKind kind, size_t bytes, bool big_endian) {
    bool complete = true;
    for (size_t i = 0; i < count; i++) {
        values[i] = load_one(first + i * stride, kind, bytes, big_endian);
        complete &= values[i].kind != VALUE_MISSING;
    }
    return complete;
}

INLINE bool load_kind(Value *values, const uint8_t *first, size_t stride, size_t count,
                      NumberKind kind, size_t bytes) {
    switch (bytes) {
    case 1:
        return load_all(values, first, stride, count, kind, 1, false);
    case 2:
        return load_all(values, first, stride, count, kind, 2, false);
    case 4:
        return load_all(values, first, stride, count, kind, 4, false);
    default:
        return load_all(values, first, stride, count, kind, 8, false);
    }
}

bool numbers_load(Value *values, const uint8_t *first, size_t stride, size_t count,
                  NumberType type) {
    if (type.big_endian) // rare enough to share one loop
        return load_all(values, first, stride, count, type.kind, type.bytes, true);
    if (type.kind == NUMBER_SIGNED)
        return load_kind(values, first, stride, count, NUMBER_SIGNED, type.bytes);
    if (type.kind == NUMBER_UNSIGNED)
        return load_kind(values, first, stride, count, NUMBER_UNSIGNED, type.bytes);
    return load_kind(values, first, stride, count, NUMBER_FLOAT, type.bytes);
}

double number_spacing(NumberType type, double magnitude) {
    if (type.kind != NUMBER_FLOAT || magnitude == 0)
        return 0;
    int fraction_bits = type.bytes == 2 ? 10 : type.bytes == 4 ? 23 : 52;
    return ldexp(1, ilogb(magnitude) - fraction_bits);
}
