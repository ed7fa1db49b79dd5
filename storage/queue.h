// The states of a job: queued -> running -> succeeded or failed, back to queued after a crash or a
// restart, and cancelled from either of the first two.
#pragma once

#include "storage/catalogue.h"
#include "storage/ids.h"

typedef struct {
    Creator creator;
    const json_t *spec;
    const json_t *needs; // an array of ids under the noun of each kind of input
    int64_t core_seconds;
    bool is_short, on_cluster;
    bool reuse;         // take the user's like job, if it is unfinished or still has all it made
    int64_t max_queued; // of this user's
} NewJob;

// Queues a job durably, and returns it. An input that has been deleted meanwhile is ERR_NOT_FOUND,
// and from here on none can be.
json_t *queue_add(Database *database, const NewJob *job, Error *err);

// Marks the lane's next queued job (turns.h) as running, if fewer than `workers` run there; or the
// next short local one, if just so many, and several, run and one is long. `id` is empty if there
// is none.
bool queue_claim(Database *database, bool on_cluster, size_t workers, char id[ID_SIZE], Error *err);
json_t *queue_core_seconds(Database *database, const char *id, Error *err);
// The id of the model that an unfinished job needs, or JSON's null.
json_t *queue_needed_model(Database *database, const char *id, Error *err);

// Queues again what was running when the server last stopped, unless it is on the cluster
// (batches.h). Queued jobs of at least `cluster_core_seconds` are for the cluster from now on.
bool queue_recover(Database *database, int64_t cluster_core_seconds, Error *err);
// The same for one running job.
bool queue_hand_back(Database *database, const char *id, int64_t cluster_core_seconds, Error *err);
// Sets a running job's `slurm`.
bool queue_place(Database *database, const char *id, const json_t *place, Error *err);
// Counts a crash of a running job, and queues it again if that leaves it a try.
bool queue_retry(Database *database, const char *id, int max_tries, bool *queued, Error *err);

// Stores an unfinished job's loss curve. It becomes durable with the job's end.
bool queue_keep_losses(Database *database, const char *id, const json_t *curve, Error *err);
// What was last stored, or JSON's null.
json_t *queue_losses(Database *database, const char *id, Error *err);

typedef struct {
    const char *status;
    const json_t *progress, *error, *result; // each may be null
    const NewObject *objects;                // what the job made
    size_t object_count;
} Ending;

// Ends the job and adds its objects, in one durable transaction. ERR_CONFLICT if there is no
// unfinished job of that id.
bool queue_end(Database *database, const char *id, const Ending *ending, Error *err);
