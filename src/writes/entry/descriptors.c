#include "writes/entry/descriptors.h"

#include "writes/entry/hook.h"
#include "writes/entry/signals.h"
#include "writes/view/deferred.h"
#include "writes/view/mappings.h"
#include "writes/view/unfinished.h"

#include <stdarg.h>
#include <unistd.h>

bool descriptors_retry_write(int fd, int *failure)
{
    char path[PATH_MAX];
    if ((*failure == ENOSPC || *failure == EDQUOT) && layer_is_on() &&
        raw_read_link(path_of_fd(fd).text, path, sizeof path) > 0 &&
        text_path_is_within(path, layer.root))
        layer_checked(-*failure);
    if ((*failure != EBADF && *failure != EINVAL) || !deferred_is(fd))
        return false;
    long result = deferred_copy(fd);
    *failure = result ? (int)-result : *failure;
    return !result;
}

/* Arguments that are only passed on are words here, whatever their types. */
#define WRITER(type, name, parameters, arguments)              \
    HOOK(type, name, parameters)                               \
    {                                                          \
        type result = NEXT(name) arguments;                    \
        if (result < 0 && descriptors_retry_write(fd, &errno)) \
            result = NEXT(name) arguments;                     \
        return result;                                         \
    }

WRITER(ssize_t, write, (int fd, long a, long b), (fd, a, b))
WRITER(ssize_t, writev, (int fd, long a, long b), (fd, a, b))
WRITER(ssize_t, pwrite, (int fd, long a, long b, long c), (fd, a, b, c))
WRITER(ssize_t, pwritev, (int fd, long a, long b, long c), (fd, a, b, c))
WRITER(ssize_t, pwritev2, (int fd, long a, long b, long c, long d), (fd, a, b, c, d))
WRITER(ssize_t, sendfile, (int fd, long a, long b, long c), (fd, a, b, c))
WRITER(ssize_t, splice, (long a, long b, int fd, long c, long d, long e), (a, b, fd, c, d, e))
WRITER(ssize_t, copy_file_range, (long a, long b, int fd, long c, long d, long e),
       (a, b, fd, c, d, e))
WRITER(int, ftruncate, (int fd, long a), (fd, a))
WRITER(int, fallocate, (int fd, long a, long b, long c), (fd, a, b, c))
WRITER(int, lockf, (int fd, long a, long b), (fd, a, b))
ALIAS(lockf64, lockf);
ALIAS(pwrite64, pwrite);
ALIAS(pwritev64, pwritev);
ALIAS(pwritev64v2, pwritev2);
ALIAS(sendfile64, sendfile);
ALIAS(ftruncate64, ftruncate);
ALIAS(fallocate64, fallocate);

HOOK(int, posix_fallocate, (int fd, off_t offset, off_t bytes))
{
    int failure = NEXT(posix_fallocate)(fd, offset, bytes);
    return descriptors_retry_write(fd, &failure) ? NEXT(posix_fallocate)(fd, offset, bytes)
                                                 : failure;
}
ALIAS(posix_fallocate64, posix_fallocate);

/* The kernel does not fault on a mapping that is waiting for its first write. */
#define READER(name, parameters, arguments)                             \
    HOOK(ssize_t, name, parameters)                                     \
    {                                                                   \
        deferred_catch_up();                                            \
        ssize_t result = NEXT(name) arguments;                          \
        if (result < 0 && errno == EFAULT && mappings_allow_write(out)) \
            result = NEXT(name) arguments;                              \
        deferred_catch_up();                                            \
        return result;                                                  \
    }

READER(read, (int fd, void *out, long a), (fd, out, a))
READER(pread, (int fd, void *out, long a, long b), (fd, out, a, b))
READER(recv, (int fd, void *out, long a, long b), (fd, out, a, b))
ALIAS(pread64, pread);

/* One process waits for another in these, and may then read what that one has written. */
#define WAITER(type, name)                                             \
    HOOK(type, name, (long a, long b, long c, long d, long e, long f)) \
    {                                                                  \
        type result = NEXT(name)(a, b, c, d, e, f);                    \
        deferred_catch_up();                                           \
        return result;                                                 \
    }

WAITER(ssize_t, readv)
WAITER(ssize_t, recvfrom)
WAITER(ssize_t, recvmsg)
WAITER(int, poll)
WAITER(int, sem_wait)
WAITER(int, sem_trywait)
WAITER(int, sem_timedwait)
WAITER(int, sem_clockwait)
WAITER(int, waitpid)
WAITER(int, waitid)
WAITER(int, wait4)

HOOK(int, fcntl, (int fd, int command, ...))
{
    va_list more;
    va_start(more, command);
    long argument = va_arg(more, long);
    va_end(more);
    deferred_catch_up();
    int result = NEXT(fcntl)(fd, command, argument);
    if (command == F_GETFL && result > 0 && !(result & O_ACCMODE) && deferred_is(fd))
        return (result & ~DEFERRED_FLAG) | O_RDWR;
    /* A lock for writing needs a descriptor that can write. */
    if (result < 0 && errno == EBADF && descriptors_retry_write(fd, &errno))
        result = NEXT(fcntl)(fd, command, argument);
    return result;
}
ALIAS(fcntl64, fcntl);

/* libc writes to these two for itself. */
static long prepare_standard(int fd, int as)
{
    return (as == STDOUT_FILENO || as == STDERR_FILENO) && deferred_is(fd) ? deferred_copy(fd) : 0;
}

HOOK_AS(int, dup3, (int fd, int as, int flags),
        prepare_standard(fd, as) ?: RAW(dup3, fd, as, flags))
HOOK_AS(int, dup2, (int fd, int as),
        prepare_standard(fd, as)
            ?: fd != as                  ? RAW(dup3, fd, as, 0)
           : RAW(fcntl, fd, F_GETFD) < 0 ? -EBADF
                                         : as)

HOOK(int, posix_spawn_file_actions_adddup2, (void *actions, int fd, int as))
{
    return (int)-prepare_standard(fd, as)
               ?: NEXT(posix_spawn_file_actions_adddup2)(actions, fd, as);
}

HOOK(int, close, (int fd))
{
    unfinished_end(fd);
    return NEXT(close)(fd);
}

static bool on_fault(siginfo_t *info, void *context)
{
    (void)context;
    return info->si_code == SEGV_ACCERR && mappings_allow_write(info->si_addr);
}

long descriptors_map(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    bool needs_handler = false;
    long result = mappings_map(address, bytes, protection, flags, fd, offset, &needs_handler);
    if (needs_handler)
        signals_catch(SIGSEGV, on_fault);
    return result;
}

HOOK_AS(void *, mmap,
        (void *address, size_t bytes, int protection, int flags, int fd, off_t offset),
        descriptors_map(address, bytes, protection, flags, fd, offset))
ALIAS(mmap64, mmap);
