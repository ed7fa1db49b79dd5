// Numbers as array files store them: of any width and byte order, at any address.
#pragma once

#include "service/events/tables/columns.h"

// A boolean is an unsigned byte. NUMBER_NONE is all else: text, complex numbers, objects.
typedef enum { NUMBER_NONE, NUMBER_UNSIGNED, NUMBER_SIGNED, NUMBER_FLOAT } NumberKind;

typedef struct {
    NumberKind kind;
    uint8_t bytes; // 1, 2, 4 or 8
    bool big_endian;
} NumberType;

// Of kind NUMBER_NONE if numbers_load() cannot read that width.
NumberType number_type(NumberKind kind, size_t bytes, bool big_endian);

// Loads `count` numbers that lie `stride` bytes apart. One that is not finite, or beyond an
// int64_t, becomes VALUE_MISSING; the result is false if there was any.
bool numbers_load(Value *values, const uint8_t *first, size_t stride, size_t count,
                  NumberType type);

// How far apart the numbers of that type are around `magnitude`; 0 for integers.
double number_spacing(NumberType type, double magnitude);
