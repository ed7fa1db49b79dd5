// A part of a batch: the whole task, or one element of an array.
#pragma once

#include "service/slurm/options.h"
#include "service/slurm/trail.h"

typedef struct {
    // In the record:
    json_int_t submission; // 0 if it needs one
    json_int_t slurm_id;   // 0 until it is known
    json_int_t crashes;
    json_int_t limit_s; // the submission's time limit, or 0
    double spent_s;     // in earlier submissions

    double sent_s;        // a listing that was asked for before this says nothing of it
    double ended_s;       // when Slurm was first seen to be done with it, or 0
    double look_s;        // when its folder is next looked for
    double epoch_to_pass; // a run after a timeout must begin at this or later
    json_t *row;          // of slurm_list(); null if Slurm has none
    Trail trail;
    json_t *outcome; // once it has succeeded
} Part;

static inline double part_seconds(const Part *part) {
    return part->spent_s + part->trail.earlier_s + part->trail.seconds;
}

// Whether to look at its files now. The longer a part has waited to begin, the more seldom that is.
bool part_is_due(Part *part, const SlurmOptions *options);
// False once the finished parts are sure to join into more than the request's limits.product_bytes.
bool parts_fit(const Part *parts, size_t count, const json_t *request, Error *err);

typedef enum { VERDICT_WAIT, VERDICT_RESUBMIT, VERDICT_FAIL } Verdict;

// For a part that Slurm is done with, and that has left no outcome. `settled` says that no more of
// its files will show. Sets `cause`, unless the verdict is to wait, and counts a crash.
Verdict part_judge(Part *part, bool settled, Error *cause);

// The API's `slurm`. `trouble` says why Slurm is not heard from, or is empty.
json_t *parts_describe_place(const Part *parts, size_t count, const char *trouble);
// One report of progress for them all, or null before there is any.
json_t *parts_describe_progress(const Part *parts, size_t count);
// Of the progress of a job in parts. The rest is the join's.
static constexpr double PARTS_SHARE = 0.95;
