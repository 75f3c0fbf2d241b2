#include "shim/base/log.h"

#include "common/sys.h"

#include <errno.h>
#include <linux/major.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

/* A reader that is only slow gets this long to make room. One that failed to gets no more time. */
#define READER_PATIENCE_NS (100 * MS_NS)

enum log_level log_level;

static atomic_uint dropped_count;

static bool wait_for_room(uint64_t deadline_ns)
{
    uint64_t now_ns = sys_now_ns();
    struct pollfd watch = {.fd = STDERR_FILENO, .events = POLLOUT};
    struct timespec wait = {0, deadline_ns > now_ns ? (long)(deadline_ns - now_ns) : 0};
    bool has_room = TEMP_FAILURE_RETRY(syscall(SYS_ppoll, &watch, 1, &wait, NULL, 0)) != 0;
    errno = EAGAIN;
    return has_room;
}

/* A terminal with room for half a line would block. O_NONBLOCK on stderr itself would be the host's
 * too, so this is another opening of it. Returns -1 or the length, as write does. */
static long write_to_terminal(int own, const char *line, size_t length, uint64_t deadline_ns)
{
    size_t done = 0;
    long written;
    do {
        written = TEMP_FAILURE_RETRY(syscall(SYS_write, own, line + done, length - done));
        done += written > 0 ? (size_t)written : 0;
    } while (done < length && (written >= 0 || errno == EAGAIN) && sys_now_ns() < deadline_ns &&
             wait_for_room(deadline_ns));
    int failure = written < 0 ? errno : EAGAIN;
    sys_close(own);
    errno = failure;
    return done == length ? (long)length : -1;
}

/* A pipe or socket can be asked not to wait, which also covers another writer that fills it between
 * our look and our write. */
static long write_if_room(const char *line, size_t length)
{
    uint64_t deadline_ns = sys_now_ns() + (atomic_load(&dropped_count) ? 0 : READER_PATIENCE_NS);
    if (!wait_for_room(deadline_ns))
        return -1;
    struct stat status;
    sys_fstat(STDERR_FILENO, &status);
    if (S_ISCHR(status.st_mode) && major(status.st_rdev) == UNIX98_PTY_SLAVE_MAJOR) {
        int own = sys_openat(AT_FDCWD, "/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY, 0);
        if (own >= 0)
            return write_to_terminal(own, line, length, deadline_ns);
    }
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
        struct iovec all = {(void *)line, length};
        long written = syscall(SYS_pwritev2, STDERR_FILENO, &all, 1, -1L, -1L, RWF_NOWAIT);
        if (written >= 0 || errno == EAGAIN || errno == EPIPE)
            return written;
    }
    return TEMP_FAILURE_RETRY(syscall(SYS_write, STDERR_FILENO, line, length));
}

/* If stderr is a closed pipe or a file at its size limit, our line must not kill the host. Returns
 * false if there was no room for it. */
static bool write_without_signals(const char *line, size_t length)
{
    sigset_t fatal, old, pending;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &fatal, &old);
    sigpending(&pending);

    int failure = write_if_room(line, length) < 0 ? errno : 0;
    int raised = failure == EPIPE ? SIGPIPE : failure == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&pending, raised)) {
        sigdelset(&fatal, raised == SIGPIPE ? SIGXFSZ : SIGPIPE);
        syscall(SYS_rt_sigtimedwait, &fatal, NULL, &(struct timespec){0}, _NSIG / 8);
    }
    sigprocmask(SIG_SETMASK, &old, NULL);
    return failure != EAGAIN;
}

__attribute__((format(printf, 2, 0))) static void write_line(const char *kind, const char *format,
                                                             va_list args)
{
    int saved_errno = errno;
    char line[2048];
    size_t length = 0;
    unsigned dropped = atomic_load(&dropped_count);
    if (dropped)
        length = (size_t)snprintf(line, sizeof line,
                                  "bsguard: stderr was full, so %u of these lines went missing\n",
                                  dropped);
    length += (size_t)snprintf(line + length, sizeof line - length, "bsguard: %s", kind);
    errno = saved_errno; /* for %m */
    length += (size_t)vsnprintf(line + length, sizeof line - length, format, args);
    if (length > sizeof line - 1)
        length = sizeof line - 1;
    line[length] = '\n';
    if (write_without_signals(line, length + 1))
        atomic_compare_exchange_strong(&dropped_count, &dropped, 0);
    else
        atomic_fetch_add(&dropped_count, 1);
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
