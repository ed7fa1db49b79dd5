#include "service/events/selection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "common/text.h"
#include "storage/files.h"

#define WHAT "the list of filtered events"

Selections *selections_create(uint64_t words, const char *folder, Error *err) {
    AUTO(free) char *path = text_format(err, "%s/selection-XXXXXX", folder);
    AUTO(free) Selections *selections = NEW(Selections, err);
    TRY(path && selections);
    AUTO(close) int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) != 0)
        FAIL_ERRNO(err, "cannot create " WHAT);
    size_t bytes = words * sizeof(SelectionWord);
    // Claimed now, because a full disk under a mapping is a signal and no error.
    if ((errno = posix_fallocate(fd, 0, (off_t)bytes)))
        FAIL_ERRNO(err, "cannot write " WHAT);
    TRY(file_check_room(folder, WHAT, err));
    void *mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        FAIL_ERRNO(err, "cannot map " WHAT);
    *selections = (Selections){mapped, bytes};
    return TAKE(selections);
}

void selections_free(Selections *selections) {
    if (selections)
        munmap(selections->words, selections->bytes);
    free(selections);
}

uint64_t selection_finish(SelectionWord *words, uint64_t events) {
    uint64_t chosen = 0;
    for (uint64_t i = 0; i < selection_words(events); i++) {
        words[i].before = chosen;
        chosen += (uint64_t)__builtin_popcountll(words[i].bits);
    }
    return chosen;
}

uint64_t selection_rank(const SelectionWord *words, uint64_t event) {
    SelectionWord word = words[event / WORD_EVENTS];
    return word.before +
           (uint64_t)__builtin_popcountll(word.bits & ((1ULL << event % WORD_EVENTS) - 1));
}

uint64_t selection_find(const SelectionWord *words, uint64_t events, uint64_t rank) {
    uint64_t low = 0, high = selection_words(events);
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(words[middle].before <= rank ? &low : &high) = middle;
    }
    uint64_t bits = words[low].bits;
    for (uint64_t passed = words[low].before; passed < rank; passed++)
        bits &= bits - 1;
    return low * WORD_EVENTS + (uint64_t)__builtin_ctzll(bits);
}

size_t selection_copy(Event *chosen, const Event *events, const SelectionWord *words,
                      uint64_t first, size_t count) {
    size_t copied = 0;
    for (size_t done = 0, run; done < count; done += run) {
        size_t skipped = (first + done) % WORD_EVENTS;
        run = MIN(count - done, WORD_EVENTS - skipped);
        uint64_t bits = words[(first + done) / WORD_EVENTS].bits >> skipped;
        for (bits &= UINT64_MAX >> (WORD_EVENTS - run); bits; bits &= bits - 1)
            chosen[copied++] = events[done + (size_t)__builtin_ctzll(bits)];
    }
    return copied;
}
