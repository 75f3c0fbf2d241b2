/* libc's functions that are one system call on a path. */
#include "writes/calls/attributes.h"
#include "writes/calls/names.h"
#include "writes/calls/open.h"
#include "writes/calls/rename.h"
#include "writes/calls/status.h"
#include "writes/entry/hook.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#define HERE AT_FDCWD
#define NOFOLLOW AT_SYMLINK_NOFOLLOW

typedef const char *text;

/* A mode that was not given is read all the same, and the kernel ignores it. */
#define MODE_AFTER(flags)                 \
    va_list more;                         \
    va_start(more, flags);                \
    mode_t mode = va_arg(more, unsigned); \
    va_end(more)

HOOK(int, open, (text path, int flags, ...))
{
    MODE_AFTER(flags);
    return (int)raw_result(open_at(HERE, path, flags, mode));
}

HOOK(int, openat, (int fd, text path, int flags, ...))
{
    MODE_AFTER(flags);
    return (int)raw_result(open_at(fd, path, flags, mode));
}

HOOK_AS(int, __open_2, (text path, int flags), open_at(HERE, path, flags, 0))
HOOK_AS(int, __openat_2, (int fd, text path, int flags), open_at(fd, path, flags, 0))
HOOK_AS(int, creat, (text path, mode_t mode),
        open_at(HERE, path, O_WRONLY | O_CREAT | O_TRUNC, mode))
HOOK_AS(int, chdir, (text path), open_change_folder(path))
ALIAS(open64, open);
ALIAS(openat64, openat);
ALIAS(__open64_2, __open_2);
ALIAS(__openat64_2, __openat_2);
ALIAS(creat64, creat);

HOOK(int, fchdir, (int fd))
{
    long result = RAW(fchdir, fd);
    lookup_forget_working_folder();
    return (int)raw_result(result);
}

/* Programs that were built before glibc 2.33 call the forms with a version. */
HOOK_AS(int, stat, (text path, struct stat *out), status_at(HERE, path, out, 0))
HOOK_AS(int, lstat, (text path, struct stat *out), status_at(HERE, path, out, NOFOLLOW))
HOOK_AS(int, fstat, (int fd, struct stat *out), status_of(fd, out))
HOOK_AS(int, fstatat, (int fd, text path, struct stat *out, int flags),
        status_at(fd, path, out, flags))
#define VERSION int version __attribute__((unused))
HOOK_AS(int, __xstat, (VERSION, text path, struct stat *out), status_at(HERE, path, out, 0))
HOOK_AS(int, __lxstat, (VERSION, text path, struct stat *out), status_at(HERE, path, out, NOFOLLOW))
HOOK_AS(int, __fxstat, (VERSION, int fd, struct stat *out), status_of(fd, out))
HOOK_AS(int, __fxstatat, (VERSION, int fd, text path, struct stat *out, int flags),
        status_at(fd, path, out, flags))
HOOK_AS(int, statx, (int fd, text path, int flags, unsigned mask, struct statx *out),
        status_extended(fd, path, flags, mask, out))
ALIAS(stat64, stat);
ALIAS(lstat64, lstat);
ALIAS(fstat64, fstat);
ALIAS(fstatat64, fstatat);
ALIAS(__xstat64, __xstat);
ALIAS(__lxstat64, __lxstat);
ALIAS(__fxstat64, __fxstat);
ALIAS(__fxstatat64, __fxstatat);

HOOK_AS(int, access, (text path, int mode), status_access(HERE, path, mode, 0))
HOOK_AS(int, eaccess, (text path, int mode), status_access(HERE, path, mode, AT_EACCESS))
HOOK_AS(int, faccessat, (int fd, text path, int mode, int flags),
        status_access(fd, path, mode, flags))
HOOK_AS(ssize_t, readlink, (text path, char *out, size_t size),
        status_read_link(HERE, path, out, size))
HOOK_AS(ssize_t, readlinkat, (int fd, text path, char *out, size_t size),
        status_read_link(fd, path, out, size))
HOOK_AS(int, statfs, (text path, void *out),
        status_call(SYS_statfs, LOOKUP_FOLLOW, path, (long)out, 0, 0))
HOOK_AS(ssize_t, getxattr, (text path, long name, long out, long size),
        status_call(SYS_getxattr, LOOKUP_FOLLOW, path, name, out, size))
HOOK_AS(ssize_t, lgetxattr, (text path, long name, long out, long size),
        status_call(SYS_lgetxattr, 0, path, name, out, size))
HOOK_AS(ssize_t, listxattr, (text path, long out, long size),
        status_call(SYS_listxattr, LOOKUP_FOLLOW, path, out, size, 0))
HOOK_AS(ssize_t, llistxattr, (text path, long out, long size),
        status_call(SYS_llistxattr, 0, path, out, size, 0))
ALIAS(euidaccess, eaccess);
ALIAS(__readlink_chk, readlink);
ALIAS(__readlinkat_chk, readlinkat);
ALIAS(statfs64, statfs);

HOOK(int, statvfs, (text path, struct statvfs *out))
{
    struct entry entry;
    return raw_result(lookup_to_read(&entry, HERE, &path, LOOKUP_FOLLOW))
               ? -1
               : NEXT(statvfs)(path, out);
}
ALIAS(statvfs64, statvfs);

HOOK(long, pathconf, (text path, int name))
{
    struct entry entry;
    return raw_result(lookup_to_read(&entry, HERE, &path, LOOKUP_FOLLOW))
               ?: NEXT(pathconf)(path, name);
}

HOOK(int, inotify_add_watch, (int fd, text path, uint32_t mask))
{
    struct entry entry;
    return (int)raw_result(
        lookup_to_read(&entry, HERE, &path, mask & IN_DONT_FOLLOW ? 0 : LOOKUP_FOLLOW)
            ?: RAW(inotify_add_watch, fd, path, mask));
}

static long remove_either(text path)
{
    long failure = names_remove(HERE, path, 0);
    return failure == -EISDIR ? names_remove(HERE, path, AT_REMOVEDIR) : failure;
}

HOOK_AS(int, mkdir, (text path, mode_t mode), names_make_folder(HERE, path, mode))
HOOK_AS(int, mkdirat, (int fd, text path, mode_t mode), names_make_folder(fd, path, mode))
HOOK_AS(int, mknod, (text path, mode_t mode, dev_t device),
        names_make_node(HERE, path, mode, device))
HOOK_AS(int, mknodat, (int fd, text path, mode_t mode, dev_t device),
        names_make_node(fd, path, mode, device))
HOOK_AS(int, __xmknod, (VERSION, text path, mode_t mode, const dev_t *device),
        names_make_node(HERE, path, mode, *device))
HOOK_AS(int, __xmknodat, (VERSION, int fd, text path, mode_t mode, const dev_t *device),
        names_make_node(fd, path, mode, *device))
HOOK_AS(int, mkfifo, (text path, mode_t mode), names_make_node(HERE, path, mode | S_IFIFO, 0))
HOOK_AS(int, mkfifoat, (int fd, text path, mode_t mode),
        names_make_node(fd, path, mode | S_IFIFO, 0))
HOOK_AS(int, symlink, (text target, text path), names_make_symlink(target, HERE, path))
HOOK_AS(int, symlinkat, (text target, int fd, text path), names_make_symlink(target, fd, path))
HOOK_AS(int, link, (text from, text to), names_link(HERE, from, HERE, to, 0))
HOOK_AS(int, linkat, (int from_fd, text from, int to_fd, text to, int flags),
        names_link(from_fd, from, to_fd, to, flags))
HOOK_AS(int, unlink, (text path), names_remove(HERE, path, 0))
HOOK_AS(int, unlinkat, (int fd, text path, int flags), names_remove(fd, path, flags))
HOOK_AS(int, rmdir, (text path), names_remove(HERE, path, AT_REMOVEDIR))
HOOK_AS(int, remove, (text path), remove_either(path))
HOOK_AS(int, rename, (text from, text to), rename_at(HERE, from, HERE, to, 0))
HOOK_AS(int, renameat, (int from_fd, text from, int to_fd, text to),
        rename_at(from_fd, from, to_fd, to, 0))
HOOK_AS(int, renameat2, (int from_fd, text from, int to_fd, text to, unsigned flags),
        rename_at(from_fd, from, to_fd, to, flags))

static long set_rough_times(int fd, text path, const struct timeval times[2], int flags)
{
    struct timespec exact[2];
    for (int i = 0; times && i < 2; i++)
        exact[i] = (struct timespec){times[i].tv_sec, 1000 * times[i].tv_usec};
    return attributes_set_times(fd, path, times ? exact : NULL, flags);
}

HOOK_AS(int, chmod, (text path, mode_t mode), attributes_set_mode(HERE, path, mode, 0))
HOOK_AS(int, lchmod, (text path, mode_t mode), attributes_set_mode(HERE, path, mode, NOFOLLOW))
HOOK_AS(int, fchmod, (int fd, mode_t mode), attributes_set_mode(fd, NULL, mode, 0))
HOOK_AS(int, fchmodat, (int fd, text path, mode_t mode, int flags),
        attributes_set_mode(fd, path, mode, flags))
HOOK_AS(int, chown, (text path, uid_t user, gid_t group),
        attributes_set_owner(HERE, path, user, group, 0))
HOOK_AS(int, lchown, (text path, uid_t user, gid_t group),
        attributes_set_owner(HERE, path, user, group, NOFOLLOW))
HOOK_AS(int, fchown, (int fd, uid_t user, gid_t group),
        attributes_set_owner(fd, NULL, user, group, 0))
HOOK_AS(int, fchownat, (int fd, text path, uid_t user, gid_t group, int flags),
        attributes_set_owner(fd, path, user, group, flags))
HOOK_AS(int, utimensat, (int fd, text path, const struct timespec *times, int flags),
        attributes_set_times(fd, path, times, flags))
HOOK_AS(int, futimens, (int fd, const struct timespec *times),
        attributes_set_times(fd, NULL, times, 0))
HOOK_AS(int, utimes, (text path, const struct timeval *times),
        set_rough_times(HERE, path, times, 0))
HOOK_AS(int, lutimes, (text path, const struct timeval *times),
        set_rough_times(HERE, path, times, NOFOLLOW))
HOOK_AS(int, futimes, (int fd, const struct timeval *times), set_rough_times(fd, NULL, times, 0))
HOOK_AS(int, futimesat, (int fd, text path, const struct timeval *times),
        set_rough_times(fd, path, times, 0))
HOOK_AS(int, utime, (text path, const struct utimbuf *times),
        set_rough_times(HERE, path,
                        times ? (struct timeval[]){{times->actime, 0}, {times->modtime, 0}} : NULL,
                        0))
HOOK_AS(int, setxattr, (text path, text name, void *value, size_t size, int how),
        attributes_set_extended(HERE, path, 0, name, value, size, how))
HOOK_AS(int, lsetxattr, (text path, text name, void *value, size_t size, int how),
        attributes_set_extended(HERE, path, NOFOLLOW, name, value, size, how))
HOOK_AS(int, fsetxattr, (int fd, text name, void *value, size_t size, int how),
        attributes_set_extended(fd, NULL, 0, name, value, size, how))
HOOK_AS(int, removexattr, (text path, text name), attributes_remove_extended(HERE, path, 0, name))
HOOK_AS(int, lremovexattr, (text path, text name),
        attributes_remove_extended(HERE, path, NOFOLLOW, name))
HOOK_AS(int, fremovexattr, (int fd, text name), attributes_remove_extended(fd, NULL, 0, name))
HOOK_AS(int, truncate, (text path, off_t bytes), attributes_truncate(path, bytes))
ALIAS(truncate64, truncate);

HOOK(char *, getcwd, (char *out, size_t size))
{
    char path[PATH_MAX];
    long bytes = out && !size ? -EINVAL : open_working_folder(path, sizeof path);
    if (bytes > 0 && (*path != '/' || (size && (size_t)bytes > size)))
        bytes = *path == '/' ? -ERANGE : -ENOENT;
    if (raw_result(bytes) <= 0 || !(out = out ?: malloc(size ?: (size_t)bytes)))
        return NULL;
    return memcpy(out, path, (size_t)bytes);
}
ALIAS(__getcwd_chk, getcwd);

HOOK(char *, get_current_dir_name, (void))
{
    struct stat here = {0}, named = {0};
    text path = getenv("PWD");
    bool is_right = path && !status_at(HERE, ".", &here, 0) && !status_at(HERE, path, &named, 0) &&
                    layer_inode_key(&here) == layer_inode_key(&named);
    return is_right ? strdup(path) : hook_getcwd(NULL, 0);
}

HOOK(char *, realpath, (text path, char *out))
{
    struct entry entry;
    if (!layer_is_on())
        return NEXT(realpath)(path, out);
    long failure = path ? lookup_existing(&entry, HERE, path, LOOKUP_FOLLOW) : -EINVAL;
    if (!failure && entry.is_magic)
        failure = lookup_existing(&entry, HERE, strdupa(entry.target), LOOKUP_FOLLOW);
    return raw_result(failure) ? NULL
           : out               ? memcpy(out, entry.path, strlen(entry.path) + 1)
                               : strdup(entry.path);
}
ALIAS(__realpath_chk, realpath);

HOOK(char *, canonicalize_file_name, (text path))
{
    return hook_realpath(path, NULL);
}
