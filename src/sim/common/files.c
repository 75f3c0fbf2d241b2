#include "sim/common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Each closed one is filled meanwhile with a descriptor that fails every read and write. */
int files_open(const char *path, int flags, mode_t mode)
{
    int fillers[STDERR_FILENO + 1], count = 0, saved_errno = errno;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            fillers[count++] = open("/", O_PATH | O_CLOEXEC);
    int file = open(path, flags | O_CLOEXEC, mode);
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
