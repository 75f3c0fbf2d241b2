#include "common/sys.h"

#include <errno.h>
#include <sys/resource.h>

int sys_allocate(int fd, uint64_t offset, uint64_t bytes)
{
    struct rlimit most;
    if (getrlimit(RLIMIT_FSIZE, &most) == 0 && most.rlim_cur < offset + bytes)
        return EFBIG;
    int failure;
    do
        failure = posix_fallocate(fd, (off_t)offset, (off_t)bytes);
    while (failure == EINTR);
    return failure;
}
