#include "shim/log.h"

#include "common/sys.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

enum log_level log_level;

/* If stderr is a closed pipe or a file at its size limit, our line must not kill the host. */
static void write_without_signals(const char *line, size_t length)
{
    sigset_t fatal, old, pending;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &fatal, &old);
    sigpending(&pending);

    long written;
    do
        written = syscall(SYS_write, STDERR_FILENO, line, length);
    while (written < 0 && errno == EINTR);

    int raised = written >= 0 ? 0 : errno == EPIPE ? SIGPIPE : errno == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&pending, raised)) {
        sigdelset(&fatal, raised == SIGPIPE ? SIGXFSZ : SIGPIPE);
        syscall(SYS_rt_sigtimedwait, &fatal, NULL, &(struct timespec){0}, _NSIG / 8);
    }
    sigprocmask(SIG_SETMASK, &old, NULL);
}

__attribute__((format(printf, 2, 0))) static void write_line(const char *kind, const char *format,
                                                             va_list args)
{
    int saved_errno = errno;
    char line[2048];
    size_t length = (size_t)snprintf(line, sizeof line, "bsguard: %s", kind);
    length += (size_t)vsnprintf(line + length, sizeof line - length, format, args);
    if (length > sizeof line - 1)
        length = sizeof line - 1;
    line[length] = '\n';
    write_without_signals(line, length + 1);
    errno = saved_errno;
}

void log_always(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line("", format, args);
    va_end(args);
}

void log_warn(const char *format, ...)
{
    if (log_is_quiet())
        return;
    va_list args;
    va_start(args, format);
    write_line("warning: ", format, args);
    va_end(args);
}
