#include "common/ledger_lock.h"

#include "common/sys.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

enum {
    MOST_DESCRIPTORS = 1024
};

struct lock ledger_fork_lock;

/* Those that stand in for a mapping. */
static struct descriptor {
    _Atomic(void *) page; /* NULL if the entry is free */
    int fd;
    dev_t device;
    ino_t inode;
} descriptors[MOST_DESCRIPTORS];
static atomic_uint descriptor_count;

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

bool ledger_lock_is_in_use(const char *path)
{
    int fd = sys_openat(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    bool is_held = fd >= 0 && ledger_lock_is_held(fd, LEDGER_LOCK_OPEN);
    sys_close(fd);
    return is_held;
}

static bool is_stacked(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == ECRYPTFS_SUPER_MAGIC ||
            system.f_type == 0x65735546 /* FUSE */);
}

static bool keep_descriptor(int fd, void *page)
{
    unsigned i = 0;
    while (i < descriptor_count && descriptors[i].page)
        i++;
    struct stat status;
    errno = EMFILE;
    if (i == MOST_DESCRIPTORS || sys_fstat(fd, &status) ||
        (fd = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
        return false;
    descriptors[i].fd = fd;
    descriptors[i].device = status.st_dev;
    descriptors[i].inode = status.st_ino;
    descriptors[i].page = page;
    descriptor_count += i == descriptor_count;
    return true;
}

/* The host may have closed it, and used its number again. */
static void close_descriptor(struct descriptor *kept, bool unlocks)
{
    struct stat status;
    if (sys_fstat(kept->fd, &status) == 0 && status.st_dev == kept->device &&
        status.st_ino == kept->inode) {
        if (unlocks) /* a child may have a copy until it calls exec */
            syscall(SYS_fcntl, kept->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        sys_close(kept->fd);
    }
    kept->page = NULL;
}

void *ledger_lock_keep(int fd)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return NULL;
    madvise(page, 1, MADV_DONTFORK);
    if (!is_stacked(fd) || keep_descriptor(fd, page))
        return page;
    munmap(page, 1);
    return NULL;
}

void ledger_lock_drop(void *kept)
{
    if (!kept)
        return;
    for (unsigned i = 0; i < descriptor_count; i++)
        if (descriptors[i].page == kept)
            close_descriptor(&descriptors[i], true);
    munmap(kept, 1);
}

void ledger_lock_forget(void)
{
    for (unsigned i = 0; i < descriptor_count; i++)
        if (descriptors[i].page)
            close_descriptor(&descriptors[i], false);
}
