// The order in which users are served, as SQL: first those with the fewest jobs running, and of
// them the one who has waited longest for a turn. Each user's own jobs start oldest first.
#pragma once

#define TURN_ORDER(user) user ".running, " user ".turn, " user ".seq"

// The place of a queued row of `jobs`, from 1, if all users now take one turn after another.
// clang-format off
#define QUEUE_POSITION                                                                             \
    "(SELECT 1 + sum(min(other.queued,"                                                            \
    "                    ahead + ((" TURN_ORDER("other") ") < (" TURN_ORDER("mine") "))))"         \
    " FROM (SELECT count(*) AS ahead FROM jobs earlier INDEXED BY jobs_in_line"                    \
    "       WHERE earlier.status = 'queued' AND earlier.owner = jobs.owner"                        \
    "       AND earlier.seq < jobs.seq), users mine, users other"                                  \
    " WHERE mine.name = jobs.owner)"
// clang-format on
