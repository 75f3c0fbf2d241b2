#include "writes/calls/status.h"

#include "writes/base/raw.h"
#include "writes/view/deferred.h"

#include <sys/param.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif

static bool show_origin(struct stat *status)
{
    char origin[48];
    uint64_t key = layer_inode_key(status);
    if (!S_ISREG(status->st_mode) || !layer_may_have(MARK_ORIGIN, key) ||
        raw_read_link(layer_mark_path(MARK_ORIGIN, key).text, origin, sizeof origin) < 0)
        return false;
    const char *text = origin;
    status->st_dev = path_take_number(&text, 16);
    text++;
    status->st_ino = path_take_number(&text, 16);
    status->st_nlink = MAX(status->st_nlink, 2) - 1; /* one is the mark */
    return true;
}

/* Python looks for new modules only in a folder whose time has changed. */
static void show_merged(const struct entry *entry, struct stat *status)
{
    struct stat upper;
    if (raw_lstat(entry->upper, &upper))
        return;
    status->st_nlink = 1; /* the number of folders in it is not known */
    status->st_atim = upper.st_atim;
    status->st_mtim = upper.st_mtim;
    status->st_ctim = upper.st_ctim;
    if (!layer_has(MARK_ADOPTED, layer_path_key(entry->path)))
        return;
    status->st_mode = upper.st_mode;
    status->st_uid = upper.st_uid;
    status->st_gid = upper.st_gid;
}

/* Returns 1 if the kernel's own answer is right, and `status` is then not set. */
__attribute__((noinline)) static long status_in_view(int folder_fd, const char *path,
                                                     struct stat *status, int flags)
{
    struct entry entry;
    long failure = lookup_existing(&entry, folder_fd, path, lookup_how(flags));
    if (entry.is_plain && (failure || !(entry.is_merged || entry.is_magic)))
        return 1;
    if (failure || !status)
        return failure ?: -EFAULT;
    *status = entry.status;
    if (entry.is_merged)
        show_merged(&entry, status);
    show_origin(status);
    return 0;
}

/* Returns whether the view shows an open file otherwise. */
static bool show_open(int fd, struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return layer_may_have(MARK_MERGED, layer_inode_key(status)) &&
               !status_in_view(fd, ".", status, 0);
    return show_origin(status) || lookup_attributes(status);
}

long status_of(int fd, struct stat *status)
{
    if (!layer_is_on())
        return RAW(fstat, fd, status);
    deferred_catch_up();
    long failure = RAW(fstat, fd, status);
    if (!failure)
        show_open(fd, status);
    return failure;
}

static bool names_descriptor(const char *path, int flags)
{
    return flags & AT_EMPTY_PATH && (!path || !*path);
}

long status_at(int folder_fd, const char *path, struct stat *status, int flags)
{
    if (!layer_is_on())
        return RAW(newfstatat, folder_fd, path, status, flags);
    if (names_descriptor(path, flags))
        return folder_fd == AT_FDCWD ? status_at(AT_FDCWD, ".", status, 0)
                                     : status_of(folder_fd, status);
    if (lookup_is_plain(folder_fd, path)) {
        long failure = RAW(newfstatat, folder_fd, path, status, flags | AT_SYMLINK_NOFOLLOW);
        if (failure || !S_ISLNK(status->st_mode) || flags & AT_SYMLINK_NOFOLLOW)
            return failure;
    }
    long result = status_in_view(folder_fd, path, status, flags);
    return result == 1 ? RAW(newfstatat, folder_fd, path, status, flags) : result;
}

static struct statx_timestamp time_of(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

long status_extended(int folder_fd, const char *path, int flags, unsigned mask, struct statx *out)
{
    struct stat status = {0};
    long result = 1;
    if (!layer_is_on() || !out)
        return RAW(statx, folder_fd, path, flags, mask, out);
    deferred_catch_up();
    if (names_descriptor(path, flags)) {
        result = RAW(newfstatat, folder_fd, "", &status, AT_EMPTY_PATH) ||
                 !show_open(folder_fd, &status);
    } else if (!lookup_is_plain(folder_fd, path) ||
               (!(result = RAW(statx, folder_fd, path, flags | AT_SYMLINK_NOFOLLOW, mask, out)) &&
                S_ISLNK(out->stx_mode))) {
        result = status_in_view(folder_fd, path, &status, flags);
    } else {
        return result;
    }
    if (result)
        return result == 1 ? RAW(statx, folder_fd, path, flags, mask, out) : result;
    *out = (struct statx){
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = (uint32_t)status.st_blksize,
        .stx_nlink = (uint32_t)status.st_nlink,
        .stx_uid = status.st_uid,
        .stx_gid = status.st_gid,
        .stx_mode = (uint16_t)status.st_mode,
        .stx_ino = status.st_ino,
        .stx_size = (uint64_t)status.st_size,
        .stx_blocks = (uint64_t)status.st_blocks,
        .stx_atime = time_of(status.st_atim),
        .stx_ctime = time_of(status.st_ctim),
        .stx_mtime = time_of(status.st_mtim),
        .stx_rdev_major = major(status.st_rdev),
        .stx_rdev_minor = minor(status.st_rdev),
        .stx_dev_major = major(status.st_dev),
        .stx_dev_minor = minor(status.st_dev),
    };
    return 0;
}

long status_access(int folder_fd, const char *path, int mode, int flags)
{
    struct entry entry;
    struct own_path changed;
    if (layer_is_on() && !names_descriptor(path, flags)) {
        long failure = lookup_to_read(&entry, folder_fd, &path, lookup_how(flags));
        if (failure)
            return failure;
        uint64_t key = layer_inode_key(&entry.status);
        if (entry.exists && entry.is_merged && layer_has(MARK_ADOPTED, layer_path_key(entry.path)))
            path = entry.upper;
        if (entry.exists && !entry.is_plain && layer_has(MARK_ATTRIBUTES, key)) {
            changed = layer_mark_path(MARK_ATTRIBUTES, key);
            path = changed.text;
        }
    }
    long result = flags ? RAW(faccessat2, folder_fd, path, mode, flags) : -ENOSYS;
    /* Old sandboxes refuse a call that they do not know. */
    return result == -ENOSYS || result == -EPERM ? RAW(faccessat, folder_fd, path, mode) : result;
}

long status_read_link(int folder_fd, const char *path, char *out, size_t size)
{
    if (!layer_is_on() || !path || !*path || !size)
        return RAW(readlinkat, folder_fd, path, out, size);
    struct entry entry;
    char text[PATH_MAX + 1] = "";
    long length = lookup_to_read(&entry, folder_fd, &path, 0)
                      ?: RAW(readlinkat, folder_fd, path, text, PATH_MAX);
    if (length < 0)
        return length;
    const char *shown = path_starts_with(entry.path, "/proc/") ? layer_outer_path(text) : text;
    size = MIN(size, strlen(shown));
    memcpy(out, shown, size);
    return (long)size;
}

long status_call(long number, unsigned how, const char *path, long b, long c, long d)
{
    struct entry entry;
    return lookup_to_read(&entry, AT_FDCWD, &path, how) ?: RAW_PADDED(number, path, b, c, d, 0, 0);
}
