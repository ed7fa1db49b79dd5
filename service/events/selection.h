// A subset of a long run of events, as a bit for each. The bits lie in a temporary file that is
// mapped, so memory stays flat, and that has no name, so nothing is left to remove.
#pragma once

#include "storage/event_file.h"

enum { WORD_EVENTS = 64 };

typedef struct {
    uint64_t bits;   // the lowest is the first event's
    uint64_t before; // events chosen by the earlier words of the same run
} SelectionWord;

// One more than the bits need, so that the run's end, too, has a rank.
static inline uint64_t selection_words(uint64_t events) {
    return events / WORD_EVENTS + 1;
}

typedef struct {
    SelectionWord *words; // zeroed at first; they may be shared out among many runs
    size_t bytes;
} Selections;

Selections *selections_create(uint64_t words, const char *folder, Error *err);
void selections_free(Selections *selections);
DEFINE_AUTO(Selections, selections_free)

// Fills in `before` once the bits are set, and returns how many events are chosen.
uint64_t selection_finish(SelectionWord *words, uint64_t events);
// How many chosen events come before `event`.
uint64_t selection_rank(const SelectionWord *words, uint64_t event);
// Where the chosen event of that rank lies in a run of `events`.
uint64_t selection_find(const SelectionWord *words, uint64_t events, uint64_t rank);
// Copies the chosen ones of events [first, first + count), and returns how many those are.
size_t selection_copy(Event *chosen, const Event *events, const SelectionWord *words,
                      uint64_t first, size_t count);
