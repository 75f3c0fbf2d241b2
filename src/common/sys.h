/* System calls made directly, for code that runs inside a host program.
 *
 * libc's wrappers are cancellation points, which would end a thread that holds one of our locks.
 * They can be interposed (libfaketime), and some have symbol versions newer than glibc 2.28. */
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MS_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

/* Never 0, 1 or 2, and always close-on-exec: another thread may start a program at any moment. */
int sys_openat(int folder, const char *path, int flags, mode_t mode);

static inline void sys_close(int fd)
{
    if (fd >= 0)
        syscall(SYS_close, fd);
}

static inline int sys_fstat(int fd, struct stat *status)
{
    *status = (struct stat){0};
    return (int)syscall(SYS_fstat, fd, status);
}

static inline int sys_statat(int folder, const char *path, struct stat *status, int flags)
{
    *status = (struct stat){0};
    return (int)syscall(SYS_newfstatat, folder, path, status, flags);
}

/* One number for a file, which is the same in every process and never below 2^63. */
static inline uint64_t sys_file_key(dev_t device, ino_t inode)
{
    return UINT64_C(1) << 63 | (((uint64_t)device << 40) ^ inode);
}

static inline void sys_sleep(uint64_t duration_ns)
{
    struct timespec time = {(time_t)(duration_ns / SECOND_NS), (long)(duration_ns % SECOND_NS)};
    syscall(SYS_nanosleep, &time, NULL);
}

static inline uint64_t sys_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    syscall(SYS_clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static inline uint64_t sys_now_ns(void)
{
    return sys_clock_ns(CLOCK_MONOTONIC);
}

/* Reads the start of a file as text, with a space for each zero byte but the last. The text is
 * empty if the file cannot be read. */
void sys_read_text(const char *path, char *text, size_t size);

/* The kernel's fixed number for the host's PID namespace. */
#define SYS_FIRST_PID_NAMESPACE 0xeffffffcU

/* The number of this process's PID namespace, or 0. */
uint32_t sys_pid_namespace(void);

/* Calls `visit` with each name in an open folder. Unlike readdir, it allocates nothing. */
void sys_each_name(int folder, void (*visit)(const char *name, void *context), void *context);

/* Gives a file its blocks now: through a mapping, a full disk would be SIGBUS later. Returns 0 or
 * an errno value, and never raises SIGXFSZ. */
int sys_allocate(int fd, uint64_t offset, uint64_t bytes);

/* Makes a private file of zeros, and maps it shared. On failure it leaves no file, and returns NULL
 * with errno set. */
void *sys_map_new_file(const char *path, size_t bytes);

/* Makes a folder and those above it. Returns 0 or an errno value, with `path` as it was. */
int sys_make_folders(char *path);
