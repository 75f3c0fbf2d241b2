/* System calls by instruction, since this library takes the place of libc's syscall() too. They
 * return a negative errno value, and so do the functions that are built on them. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static inline long raw_call(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                     x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

#define RAW_PADDED(number, a, b, c, d, e, f, ...) \
    raw_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define RAW(name, ...) RAW_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* As libc returns it. */
static inline long raw_result(long result)
{
    if ((unsigned long)result <= -4096UL)
        return result;
    errno = (int)-result;
    return -1;
}

static inline long raw_stat(const char *path, struct stat *status, int flags)
{
    *status = (struct stat){0};
    return RAW(newfstatat, AT_FDCWD, path, status, flags);
}

static inline long raw_lstat(const char *path, struct stat *status)
{
    return raw_stat(path, status, AT_SYMLINK_NOFOLLOW);
}

static inline long raw_fstat(long fd, struct stat *status)
{
    *status = (struct stat){0};
    return RAW(fstat, fd, status);
}

static inline bool raw_exists(const char *path)
{
    struct stat status;
    return !raw_lstat(path, &status);
}

static inline long raw_open(const char *path, int flags, mode_t mode)
{
    return RAW(openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

static inline void raw_close(long fd)
{
    if (fd >= 0)
        RAW(close, fd);
}

/* Ends the text, and returns its length. */
static inline long raw_read_link(const char *path, char *text, long size)
{
    *text = '\0';
    long length = RAW(readlinkat, AT_FDCWD, path, text, size);
    if (length >= size)
        return -ENAMETOOLONG;
    text[length < 0 ? 0 : length] = '\0';
    return length;
}

static inline bool raw_is_writable(long fd)
{
    long flags = RAW(fcntl, fd, F_GETFL);
    return flags > 0 && (flags & O_ACCMODE) != O_RDONLY;
}
