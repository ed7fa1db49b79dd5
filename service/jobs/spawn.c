#include "service/jobs/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

// Runs in the server's memory, so it makes system calls only.
[[noreturn]] static void become(const Program *program, pid_t server) {
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_IGN}, nullptr);
    sigset_t none;
    sigemptyset(&none);
    // In a session of its own, a terminal's Ctrl-C reaches only the server, and is no crash.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == server && setsid() >= 0 &&
        dup2(program->output_fd, STDOUT_FILENO) >= 0 &&
        (program->error_fd == STDERR_FILENO || dup2(program->error_fd, STDERR_FILENO) >= 0) &&
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 &&
        sigprocmask(SIG_SETMASK, &none, nullptr) == 0) {
        close_range(STDERR_FILENO + 1, ~0U, 0);
        execvpe(program->file, program->arguments, program->environment);
    }
    _exit(EXIT_NOT_STARTED);
}

// posix_spawn() cannot ask for the parent-death signal, and fork() would copy the page tables.
pid_t spawn(const Program *program) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t server = getpid();
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        become(program, server); // NOLINT(clang-analyzer-unix.Vfork)
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return pid;
}
