#include "sim/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each closed one is filled meanwhile with a descriptor that fails every read and write. */
static int open_above_standard(int (*opener)(const char *, int, mode_t), const char *name,
                               int flags, mode_t mode)
{
    int fillers[STDERR_FILENO + 1], count = 0, saved_errno = errno;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            fillers[count++] = open("/", O_PATH | O_CLOEXEC);
    int file = opener(name, flags, mode);
    if (file < 0)
        saved_errno = errno;
    if (file >= 0 && file <= STDERR_FILENO) { /* another thread has just taken its filler away */
        int low = file;
        file = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    while (count)
        close(fillers[--count]);
    errno = saved_errno;
    return file;
}

static int open_path(const char *path, int flags, mode_t mode)
{
    return open(path, flags | O_CLOEXEC, mode);
}

static int open_memory(const char *name, int flags, mode_t mode)
{
    (void)flags, (void)mode;
    return memfd_create(name, MFD_CLOEXEC);
}

int files_open(const char *path, int flags, mode_t mode)
{
    return open_above_standard(open_path, path, flags, mode);
}

int files_open_in_memory(const char *name)
{
    return open_above_standard(open_memory, name, 0, 0);
}
