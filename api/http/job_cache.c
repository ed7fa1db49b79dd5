#include "api/http/job_cache.h"

#include <string.h>

#include "api/http/reply.h"
#include "common/json.h"
#include "common/lock.h"

enum { SLOTS = 256, MAX_CACHED_BYTES = 1 << 14 };

typedef struct {
    json_t *id, *text;
    uint64_t version;
    User user; // who was allowed to see it
} Slot;

struct JobCache {
    pthread_mutex_t mutex;
    Slot slots[SLOTS];
};

JobCache *job_cache_create(Error *err) {
    JobCache *cache = NEW(JobCache, err);
    TRY(cache);
    pthread_mutex_init(&cache->mutex, nullptr);
    return cache;
}

static void clear(Slot *slot) {
    json_decref(slot->id);
    json_decref(slot->text);
}

void job_cache_free(JobCache *cache) {
    for (size_t i = 0; cache && i < SLOTS; i++)
        clear(&cache->slots[i]);
    free(cache);
}

static json_t *recall(JobCache *cache, const Slot *slot, const User *user, const char *id,
                      uint64_t version) {
    LOCKED(&cache->mutex);
    TRY(slot->id && slot->version == version && strcmp(json_string_value(slot->id), id) == 0);
    TRY(slot->user.admin == user->admin && strcmp(slot->user.name, user->name) == 0);
    return json_copy(slot->text);
}

json_t *job_cache_get(JobCache *cache, const Caller *caller, const char *id, Error *err) {
    size_t hash = 0;
    for (const char *c = id; *c; c++)
        hash = 31 * hash + (unsigned char)*c;
    Slot *slot = &cache->slots[hash % SLOTS];
    uint64_t version =
        library_version(caller->library); // before the job, so that it is never too new
    json_t *text = recall(cache, slot, &caller->user, id, version);
    if (text)
        return text;
    json_auto_t *job = library_get(caller, KIND_JOB, id, err);
    TRY(job && (text = reply_render(job, err)));
    if (version != VERSION_CHANGING && json_string_length(text) <= MAX_CACHED_BYTES) {
        LOCKED(&cache->mutex);
        clear(slot);
        *slot = (Slot){json_string(id), json_copy(text), version, caller->user};
    }
    return text;
}
