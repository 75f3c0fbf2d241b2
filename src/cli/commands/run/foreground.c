#include "cli/commands/run/foreground.h"

#include "cli/base/command.h"
#include "common/fence.h"
#include "common/sys.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* All that a process may be sent and that would end us. Stopping is left to the terminal. */
static void choose_signals(sigset_t *signals)
{
    static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,  SIGUSR2,
                                 SIGALRM, SIGXCPU, SIGABRT, SIGURG,  SIGWINCH, SIGCHLD};
    sigemptyset(signals);
    for (size_t i = 0; i < sizeof passed / sizeof *passed; i++)
        sigaddset(signals, passed[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(signals, number);
}

/* The terminal signals the whole group, so the program has had that one. A hang-up goes only to the
 * session's leader. */
static bool should_pass_on(const siginfo_t *info)
{
    return info->si_signo != SIGCHLD &&
           (info->si_code <= 0 || (info->si_signo == SIGHUP && getsid(0) == getpid()));
}

static int wait_for(pid_t child, const struct foreground *program, const sigset_t *signals)
{
    uint64_t next_tick_ns = 0;
    int status;
    while (waitpid(child, &status, WNOHANG) != child) {
        if (sys_now_ns() >= next_tick_ns)
            next_tick_ns = program->tick(program->context, sys_now_ns());
        uint64_t now_ns = sys_now_ns(), wait_ns = next_tick_ns > now_ns ? next_tick_ns - now_ns : 0;
        struct timespec wait = {(time_t)(wait_ns / SECOND_NS), (long)(wait_ns % SECOND_NS)};
        siginfo_t info;
        if (sigtimedwait(signals, &info, &wait) > 0 && should_pass_on(&info))
            kill(child, info.si_signo);
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int foreground_run(const struct foreground *program, struct error *error)
{
    /* The signals stay blocked afterwards, so that a late one cannot cut our clean-up short. */
    sigset_t signals, old_mask;
    choose_signals(&signals);
    sigprocmask(SIG_BLOCK, &signals, &old_mask);
    sighandler_t old_child_handler = signal(SIGCHLD, SIG_DFL);

    int report[2], cause = 0;
    pid_t child = pipe2(report, O_CLOEXEC) ? -1 : fork();
    if (child == 0) {
        signal(SIGCHLD, old_child_handler);
        sigprocmask(SIG_SETMASK, &old_mask, NULL);
        if (program->output_to_stderr)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        fence_enter(program->fence);
        execvpe(program->path, program->argv, program->environment);
        cause = errno;
        _exit(write(report[1], &cause, sizeof cause) == sizeof cause && cause == ENOENT
                  ? EXIT_NOT_FOUND
                  : EXIT_CANNOT_RUN);
    }
    if (child < 0) {
        error_set(error, "cannot start '%s': %s", program->argv[0], strerror(errno));
        return EXIT_CANNOT_RUN;
    }
    signal(SIGPIPE, SIG_IGN); /* a closed stderr must not end us before the program */
    close(report[1]);
    if (read(report[0], &cause, sizeof cause) == sizeof cause)
        error_set(error, "cannot run '%s': %s", program->argv[0],
                  cause == ENOENT ? "its interpreter or loader is missing" : strerror(cause));
    close(report[0]);
    return wait_for(child, program, &signals);
}
