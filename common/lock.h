#pragma once

#include <pthread.h>

#include "common/memory.h"

DEFINE_AUTO(pthread_mutex_t, pthread_mutex_unlock)

// Holds the mutex until the end of the enclosing block.
#define LOCKED(mutex)                                                                              \
    [[maybe_unused]] AUTO(pthread_mutex_unlock) pthread_mutex_t *held =                            \
        (pthread_mutex_lock(mutex), (mutex))
