#include "common/ordered.h"

#include <pthread.h>
#include <stdint.h>

#include "common/memory.h"
#include "common/threads.h"

// Enough that a thread rarely waits for a slower one's item to be committed.
enum { SLOTS_A_THREAD = 4 };

typedef struct {
    void *item;
    bool ready, failed;
    Error err;
} Slot;

typedef struct {
    const Stages *stages;
    Slot *slots; // a ring
    size_t slot_count;
    pthread_mutex_t lock; // guards all below, `ready`, and planning
    pthread_cond_t room;
    uint64_t planned, committed;
    bool done, committing, stopped;
} Run;

// Whoever finishes the oldest item commits it and all that are ready behind it. Holds the lock on
// entry and on return.
static bool commit_ready(Run *run, Error *err) {
    if (run->committing)
        return true;
    run->committing = true;
    for (Slot *slot; (slot = &run->slots[run->committed % run->slot_count])->ready;) {
        pthread_mutex_unlock(&run->lock);
        bool passed =
            !slot->failed && run->stages->commit(run->stages->context, slot->item, &slot->err);
        pthread_mutex_lock(&run->lock);
        pthread_cond_broadcast(&run->room);
        if (!passed) {
            run->stopped = true;
            *err = slot->err;
            return false; // `committing` stays set, so nothing later is committed
        }
        slot->ready = false;
        run->committed++;
    }
    run->committing = false;
    return true;
}

static bool take_turns(Run *run, void *scratch, Error *err) {
    const Stages *stages = run->stages;
    while (!run->done && !run->stopped) {
        if (run->planned - run->committed == run->slot_count) {
            pthread_cond_wait(&run->room, &run->lock);
            continue;
        }
        Slot *slot = &run->slots[run->planned % run->slot_count];
        slot->failed = !stages->plan(stages->context, slot->item, &run->done, &slot->err);
        if (run->done && !slot->failed)
            break;
        run->planned++;
        if (!slot->failed) {
            pthread_mutex_unlock(&run->lock);
            slot->failed = !stages->work(stages->context, slot->item, scratch, &slot->err);
            pthread_mutex_lock(&run->lock);
        }
        run->done |= slot->failed;
        slot->ready = true;
        TRY(commit_ready(run, err));
    }
    return true;
}

static bool member(void *context, Error *err) {
    Run *run = context;
    AUTO(free) void *scratch = allocate_aligned(1, run->stages->scratch_size, err);
    TRY(scratch);
    pthread_mutex_lock(&run->lock);
    bool passed = take_turns(run, scratch, err);
    pthread_mutex_unlock(&run->lock);
    if (run->stages->release_scratch)
        run->stages->release_scratch(scratch);
    return passed;
}

bool ordered_run(const Stages *stages, int threads, Error *err) {
    size_t count = threads == 1 ? 1 : (size_t)threads * SLOTS_A_THREAD;
    size_t stride = (stages->item_size + 63) & ~(size_t)63; // no two items share a cache line
    AUTO(free) Slot *slots = allocate(count, sizeof *slots, err);
    AUTO(free) char *items = allocate_aligned(count, stride, err);
    TRY(slots && items);
    for (size_t i = 0; i < count; i++)
        slots[i].item = items + i * stride;
    Run run = {.stages = stages,
               .slots = slots,
               .slot_count = count,
               .lock = PTHREAD_MUTEX_INITIALIZER,
               .room = PTHREAD_COND_INITIALIZER};
    bool passed = threads_run(threads, member, &run, err);
    for (size_t i = 0; i < count; i++)
        stages->release_item(slots[i].item);
    return passed;
}
