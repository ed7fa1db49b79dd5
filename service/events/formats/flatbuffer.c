#include "service/events/formats/flatbuffer.h"

static bool holds(Bytes buffer, int64_t at, size_t size) {
    return at >= 0 && (uint64_t)at + size <= buffer.size;
}

bool flatbuffer_field(size_t *at, Bytes buffer, const char identifier[4], size_t field,
                      size_t size) {
    TRY(holds(buffer, 0, 8) && memcmp(buffer.data + 4, identifier, 4) == 0);
    int64_t table = LOAD(uint32_t, buffer.data);
    TRY(holds(buffer, table, 4));
    // A vtable has its own size, the table's size, and then an offset for each field.
    int64_t vtable = table - LOAD(int32_t, buffer.data + table);
    TRY(holds(buffer, vtable, 4));
    size_t vtable_bytes = LOAD(uint16_t, buffer.data + vtable), slot = 4 + 2 * field;
    TRY(vtable_bytes >= 4 && holds(buffer, vtable, vtable_bytes));
    int64_t offset = slot + 2 <= vtable_bytes ? LOAD(uint16_t, buffer.data + vtable + slot) : 0;
    *at = offset ? (size_t)(table + offset) : 0;
    return offset == 0 || holds(buffer, table + offset, size);
}

bool flatbuffer_vector(size_t *at, size_t *count, Bytes buffer, const char identifier[4],
                       size_t field) {
    *count = 0;
    TRY(flatbuffer_field(at, buffer, identifier, field, 4));
    if (*at == 0)
        return true;
    int64_t vector = (int64_t)*at + LOAD(uint32_t, buffer.data + *at);
    TRY(holds(buffer, vector, 4));
    *count = LOAD(uint32_t, buffer.data + vector);
    *at = (size_t)vector + 4;
    return true;
}
