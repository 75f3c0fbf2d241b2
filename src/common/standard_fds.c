#include "common/standard_fds.h"

#include "common/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

static struct lock lock;
static unsigned depth;
static bool is_covered[STDERR_FILENO + 1];

void standard_fds_cover(void)
{
    int saved_errno = errno;
    lock_take(&lock);
    depth++;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (syscall(SYS_fcntl, fd, F_GETFD) >= 0)
            continue;
        long cover = syscall(SYS_openat, AT_FDCWD, "/", O_PATH | O_CLOEXEC, 0);
        if (cover > STDERR_FILENO) /* another thread has just taken it */
            syscall(SYS_close, cover);
        else if (cover >= 0)
            is_covered[cover] = true;
    }
    lock_give(&lock);
    errno = saved_errno;
}

/* The host may have put a file of its own there meanwhile, with dup2. */
static void remove_covers(void)
{
    int saved_errno = errno;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        long flags = is_covered[fd] ? syscall(SYS_fcntl, fd, F_GETFL) : 0;
        if (flags > 0 && flags & O_PATH)
            syscall(SYS_close, fd);
        is_covered[fd] = false;
    }
    errno = saved_errno;
}

void standard_fds_uncover(void)
{
    lock_take(&lock);
    if (depth && !--depth)
        remove_covers();
    lock_give(&lock);
}

void standard_fds_forget(void)
{
    lock = (struct lock){0};
    depth = 0;
    remove_covers();
}
