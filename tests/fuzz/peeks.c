// The linker sends the readers' peeks here. They get a copy of just the bytes that source.h
// promises, so that AddressSanitizer sees a read past the padding, or after the next peek.
#include "service/events/source.h"
#include "tests/fuzz/harness.h"

typedef struct {
    const Source *source; // Null in a free slot
    uint8_t *copy;
} Peek;

size_t harness_peek_bytes;

typeof(source_peek) __real_source_peek, __wrap_source_peek;
typeof(source_close) __real_source_close, __wrap_source_close;

static Peek *find(const Source *source) {
    static Peek peeks[64]; // a source for each layer of packing, and each column of an .npz
    for (size_t i = 0; i < COUNT_OF(peeks); i++)
        if (peeks[i].source == source)
            return &peeks[i];
    return nullptr;
}

bool __wrap_source_peek(Source *source, Bytes *bytes, size_t wanted, Error *err) {
    TRY(__real_source_peek(source, bytes, wanted, err));
    if (harness_peek_bytes > 0)
        bytes->size = MIN(bytes->size, MAX(wanted, harness_peek_bytes));
    Peek *peek = find(source) ? find(source) : find(nullptr);
    if (!peek)
        FAIL(err, ERR_INTERNAL, "too many sources are open");
    free(peek->copy);
    *peek = (Peek){source, allocate(bytes->size + SOURCE_PADDING, 1, err)};
    TRY(peek->copy);
    bytes->data = memcpy(peek->copy, bytes->data, bytes->size);
    return true;
}

void __wrap_source_close(Source *source) {
    Peek *peek = find(source);
    if (peek) {
        free(peek->copy);
        *peek = (Peek){};
    }
    __real_source_close(source);
}
