#include "common/ledger_lock.h"

#include "common/sys.h"

#include <sys/mman.h>

struct lock ledger_fork_lock;

bool ledger_lock_try(int fd, int byte, int type)
{
    struct flock range = {.l_type = (short)type, .l_start = byte, .l_len = 1};
    return syscall(SYS_fcntl, fd, F_OFD_SETLK, &range) == 0;
}

bool ledger_lock_is_held(int fd, int byte)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return syscall(SYS_fcntl, fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

void *ledger_lock_keep(int fd)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return NULL;
    madvise(page, 1, MADV_DONTFORK);
    return page;
}

void ledger_lock_drop(void *kept)
{
    if (kept)
        munmap(kept, 1);
}
