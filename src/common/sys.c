#include "common/sys.h"

#include "common/standard_fds.h"

#include <dirent.h>
#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

int sys_openat(int folder, const char *path, int flags, mode_t mode)
{
    standard_fds_cover();
    int fd = (int)syscall(SYS_openat, folder, path, flags | O_CLOEXEC, mode);
    standard_fds_uncover();
    if (fd >= 0 && fd <= STDERR_FILENO) { /* the host closed that one just now */
        int low = fd;
        fd = (int)syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        sys_close(low);
    }
    return fd;
}

void sys_read_text(const char *path, char *text, size_t size)
{
    int fd = sys_openat(AT_FDCWD, path, O_RDONLY, 0);
    long length = fd < 0 ? 0 : syscall(SYS_read, fd, text, size - 1);
    sys_close(fd);
    text[length > 0 ? length : 0] = '\0';
    for (long i = 0; i < length - 1; i++)
        if (!text[i])
            text[i] = ' ';
}

/* From the link's text, "pid:[NUMBER]": under gVisor, stat gives a new inode each time. */
uint32_t sys_pid_namespace(void)
{
    char text[32] = "";
    uint32_t number = 0;
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid", text, sizeof text - 1);
    for (const char *c = text; *c; c++)
        number = *c >= '0' && *c <= '9' ? number * 10 + (uint32_t)(*c - '0') : number;
    return number;
}

void sys_each_name(int folder, void (*visit)(const char *name, void *context), void *context)
{
    alignas(struct dirent64) char entries[1024];
    for (long length; (length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            visit(entry->d_name, context);
            at += entry->d_reclen;
        }
    }
}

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

void *sys_map_new_file(const char *path, size_t bytes)
{
    int fd = sys_openat(AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return NULL;
    int failure = sys_allocate(fd, 0, bytes);
    void *map = failure ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    failure = failure ?: errno;
    sys_close(fd);
    if (map != MAP_FAILED)
        return map;
    unlink(path);
    errno = failure;
    return NULL;
}

int sys_make_folders(char *path)
{
    int failure = 0;
    for (char *end = path; *end && !failure;) {
        end = strchrnul(end + 1, '/');
        char kept = *end;
        *end = '\0';
        if (access(path, F_OK) && mkdir(path, 0777) && errno != EEXIST)
            failure = errno;
        *end = kept;
    }
    return failure;
}
