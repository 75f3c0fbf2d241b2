#include "writes/calls/attributes.h"

#include "writes/base/raw.h"
#include "writes/calls/open.h"
#include "writes/view/copy.h"
#include "writes/view/deferred.h"

#include <unistd.h>

enum {
    NOTHING_TO_DO = 1
};

static long make_own(struct entry *entry, bool needs_data)
{
    long user = RAW(geteuid, 0);
    if (user && user != entry->status.st_uid && RAW(faccessat, AT_FDCWD, entry->real, W_OK))
        return -EPERM;
    if (S_ISREG(entry->status.st_mode))
        return needs_data || !deferred_suits(entry, 0) ? copy_up(entry, true)
                                                       : copy_attributes(entry);
    entry->real = entry->upper;
    if (S_ISLNK(entry->status.st_mode))
        return copy_names(entry);
    if (!S_ISDIR(entry->status.st_mode))
        return NOTHING_TO_DO;
    long failure = copy_folder(entry);
    if (failure || (failure = layer_add(MARK_ADOPTED, layer_path_key(entry->path), entry->path)))
        return failure == -EEXIST ? 0 : failure;
    return RAW(fchmodat, AT_FDCWD, entry->upper, entry->status.st_mode & ALLPERMS);
}

/* A descriptor's file, which may have lost its name. */
static long look_at_open(struct entry *entry, int fd)
{
    struct stat status;
    deferred_catch_up();
    if (raw_fstat(fd, &status) || raw_is_writable(fd) ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return NOTHING_TO_DO;
    long failure =
        lookup_existing(entry, AT_FDCWD, path_of_fd(fd).text, LOOKUP_FOLLOW | LOOKUP_WRITE);
    if (!failure && layer_inode_key(&entry->status) == layer_inode_key(&status))
        return entry->is_magic ? NOTHING_TO_DO : 0;
    if (S_ISDIR(status.st_mode))
        return failure ?: -ESTALE;
    failure = deferred_copy_source(path_of_fd(fd).text);
    stpcpy(entry->target, layer_mark_path(MARK_COPY, layer_inode_key(&status)).text);
    entry->real = entry->target;
    entry->is_borrowed = false;
    return failure;
}

/* Changes `*path` to what the call is to act on, or leaves it NULL for the descriptor. */
static long prepare(struct entry *entry, int fd, const char **path, int flags, bool needs_data)
{
    if (!layer_is_on())
        return 0;
    if (*path && !**path && flags & AT_EMPTY_PATH && fd == AT_FDCWD)
        *path = ".";
    bool is_named = *path && (**path || !(flags & AT_EMPTY_PATH));
    long failure = is_named ? lookup_existing(entry, fd, *path, lookup_how(flags) | LOOKUP_WRITE)
                            : look_at_open(entry, fd);
    if (failure)
        return failure == NOTHING_TO_DO ? 0 : failure;
    if (entry->is_borrowed && !lookup_zone(entry))
        failure = make_own(entry, needs_data);
    deferred_catch_up();
    *path = entry->real;
    return failure;
}

#define PREPARE(needs_data)                                         \
    struct entry entry;                                             \
    long failure = prepare(&entry, fd, &path, flags, (needs_data)); \
    if (failure)                                                    \
    return failure == NOTHING_TO_DO ? 0 : failure

long attributes_set_mode(int fd, const char *path, mode_t mode, int flags)
{
    PREPARE(false);
    struct stat status = {0};
    if (!path || (!*path && flags & AT_EMPTY_PATH))
        return RAW(fchmod, fd, mode);
    if (flags & AT_SYMLINK_NOFOLLOW)
        RAW(newfstatat, fd, path, &status, AT_SYMLINK_NOFOLLOW);
    return S_ISLNK(status.st_mode) ? -EOPNOTSUPP : RAW(fchmodat, fd, path, mode);
}

long attributes_set_owner(int fd, const char *path, uid_t user, gid_t group, int flags)
{
    PREPARE(false);
    return path ? RAW(fchownat, fd, path, user, group, flags) : RAW(fchown, fd, user, group);
}

long attributes_set_times(int fd, const char *path, const struct timespec times[2], int flags)
{
    PREPARE(false);
    return RAW(utimensat, fd, path, times, flags);
}

long attributes_set_extended(int fd, const char *path, int flags, const char *name,
                             const void *value, size_t size, int how)
{
    PREPARE(true);
    if (!path)
        return RAW(fsetxattr, fd, name, value, size, how);
    return RAW_PADDED(flags ? SYS_lsetxattr : SYS_setxattr, path, name, value, size, how, 0);
}

long attributes_remove_extended(int fd, const char *path, int flags, const char *name)
{
    PREPARE(true);
    if (!path)
        return RAW(fremovexattr, fd, name);
    return RAW_PADDED(flags ? SYS_lremovexattr : SYS_removexattr, path, name, 0, 0, 0, 0);
}

long attributes_truncate(const char *path, off_t bytes)
{
    struct entry entry;
    long way = open_prepare(&entry, AT_FDCWD, &path, O_WRONLY | (bytes ? 0 : O_TRUNC), false);
    return way < 0 ? way : RAW(truncate, path, bytes);
}
