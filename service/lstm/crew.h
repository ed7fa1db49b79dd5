// Threads that stay together for many short rounds of tasks. The leader takes tasks too, and never
// waits for a member that has not taken one, so a busy machine only costs the members' help.
#pragma once

#include "common/error.h"

typedef struct Crew Crew;

// `member` is below the crew's size, and no two running tasks share it.
typedef void CrewTask(void *context, int task, int member);

// Calls lead() on the caller's thread, with up to `size - 1` others standing by.
bool crew_run(int size, bool (*lead)(Crew *crew, void *context, Error *err), void *context,
              Error *err);
// For the leader: runs tasks [0, count) and waits for them. With no crew, it runs them itself.
void crew_share(Crew *crew, int count, CrewTask *task, void *context);
