// The order in which users are served in a lane, as SQL: first those with the fewest jobs running
// there, and of them the one who has waited longest for a turn. Each user's own jobs start oldest
// first.
#pragma once

// clang-format off
#define TURN_ORDER(user, lane)                                                                     \
    "(SELECT count(*) FROM jobs busy INDEXED BY jobs_in_line"                                      \
    " WHERE busy.status = 'running' AND busy.owner = " user ".name AND busy.on_cluster = " lane ")," \
    " iif(" lane ", " user ".cluster_turn, " user ".turn), " user ".seq"

// How many jobs the user `other` has queued in the lane of a row of `jobs`.
#define QUEUED_IN_LANE                                                                             \
    "(SELECT iif(jobs.on_cluster, count(*), other.queued - count(*))"                              \
    " FROM jobs theirs INDEXED BY jobs_in_lane"                                                    \
    " WHERE theirs.status = 'queued' AND theirs.owner = other.name AND theirs.on_cluster = 1)"

// The place of a queued row of `jobs` in its lane, from 1, if all users now take one turn after
// another.
#define QUEUE_POSITION                                                                             \
    "(SELECT 1 + sum(min(" QUEUED_IN_LANE ","                                                      \
    "                    ahead + ((" TURN_ORDER("other", "jobs.on_cluster") ")"                    \
    "                             < (" TURN_ORDER("mine", "jobs.on_cluster") "))))"                \
    " FROM (SELECT count(*) AS ahead FROM jobs earlier INDEXED BY jobs_in_lane"                    \
    "       WHERE earlier.status = 'queued' AND earlier.owner = jobs.owner"                        \
    "       AND earlier.on_cluster = jobs.on_cluster AND earlier.seq < jobs.seq),"                 \
    "      users mine, users other"                                                                \
    " WHERE mine.name = jobs.owner AND other.queued > 0)"
// clang-format on
