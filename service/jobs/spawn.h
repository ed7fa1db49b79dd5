// Starts a program that dies with the calling thread, in a session of its own and with no other of
// the server's files open. It ignores SIGTERM: a service manager signals every process at once, and
// the server decides what may finish.
#pragma once

#include <sys/types.h>

enum { EXIT_NOT_STARTED = 127 };

typedef struct {
    const char *file; // looked for on the server's PATH, unless it has a slash
    char *const *arguments, *const *environment;
    int output_fd, error_fd;
} Program;

// The process's id, or -1 with errno set.
pid_t spawn(const Program *program);
