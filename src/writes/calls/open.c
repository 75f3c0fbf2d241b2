#include "writes/calls/open.h"

#include "writes/base/raw.h"
#include "writes/view/copy.h"
#include "writes/view/deferred.h"
#include "writes/view/unfinished.h"

#include <unistd.h>

static bool writes(int flags)
{
    return !(flags & O_PATH) && flags & (O_ACCMODE | O_CREAT | O_TRUNC);
}

/* Whoever waits on a lock file needs it to stay, unless its being there is the lock. A hub goes on
 * with a download that it has named incomplete. */
static bool could_spoil_cache(const struct entry *entry, int flags)
{
    return (!entry->exists || flags & O_TRUNC) && !path_ends_with(entry->path, ".incomplete") &&
           (flags & O_EXCL || !path_ends_with(entry->path, ".lock"));
}

static long prepare_nameless(struct entry *folder)
{
    if (!folder->exists || !S_ISDIR(folder->status.st_mode))
        return folder->exists ? -ENOTDIR : -ENOENT;
    if (!folder->is_borrowed || zones_take_drafts(folder->path))
        return 0;
    folder->real = folder->upper;
    return RAW(faccessat, AT_FDCWD, folder->path, W_OK | X_OK) ?: copy_folder(folder);
}

static long check_access(const struct entry *entry)
{
    uint64_t key = layer_inode_key(&entry->status);
    struct own_path changed = layer_mark_path(MARK_ATTRIBUTES, key);
    return RAW(faccessat, AT_FDCWD, layer_has(MARK_ATTRIBUTES, key) ? changed.text : entry->real,
               W_OK);
}

static long prepare_to_write(struct entry *entry, int flags, bool may_defer)
{
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return prepare_nameless(entry);
    if (entry->wants_folder && flags & O_CREAT)
        return -EISDIR;
    if (entry->exists ? (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL) : !(flags & O_CREAT))
        return entry->exists ? -EEXIST : -ENOENT;
    if (entry->exists && !S_ISDIR(entry->status.st_mode) &&
        (entry->wants_folder || flags & O_DIRECTORY))
        return -ENOTDIR;
    enum zone zone = lookup_zone(entry);
    if (zone)
        return zone == ZONE_CACHE && could_spoil_cache(entry, flags) ? OPEN_INTO_CACHE : 0;
    if (!entry->exists) {
        entry->real = entry->upper;
        return copy_make_room(entry);
    }
    if (!entry->is_borrowed || !S_ISREG(entry->status.st_mode) || !(flags & (O_ACCMODE | O_TRUNC)))
        return 0;
    long failure = check_access(entry);
    if (!failure && may_defer && deferred_suits(entry, flags))
        return OPEN_DEFERRED;
    failure = failure ?: copy_up(entry, !(flags & O_TRUNC));
    deferred_catch_up();
    return failure;
}

long open_prepare(struct entry *entry, int folder_fd, const char **path, int flags, bool may_defer)
{
    bool follows = !(flags & O_NOFOLLOW) && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    unsigned how = follows ? LOOKUP_FOLLOW : 0;
    if (!writes(flags) || !layer_is_on())
        return lookup_to_read(entry, folder_fd, path, how);
    long way = lookup(entry, folder_fd, *path, how | LOOKUP_WRITE)
                   ?: prepare_to_write(entry, flags, may_defer);
    *path = entry->real;
    return way;
}

__attribute__((noinline)) static long open_in_view(int folder_fd, const char *path, int flags,
                                                   mode_t mode)
{
    struct entry entry;
    long way = open_prepare(&entry, folder_fd, &path, flags, true);
    if (way < 0)
        return way;
    long fd = way == OPEN_DEFERRED ? deferred_open(path, flags)
                                   : RAW(openat, folder_fd, path, flags, mode);
    if (way == OPEN_INTO_CACHE && fd >= 0)
        unfinished_begin(fd, path);
    /* libc writes to these two for itself. */
    if (way == OPEN_DEFERRED && (fd == STDOUT_FILENO || fd == STDERR_FILENO))
        deferred_copy(fd);
    return path == entry.upper ? layer_checked(fd) : fd;
}

long open_at(int folder_fd, const char *path, int flags, mode_t mode)
{
    if (!layer_is_on())
        return RAW(openat, folder_fd, path, flags, mode);
    if (!(flags & O_ACCMODE))
        flags &= ~O_SYNC; /* which holds DEFERRED_FLAG */
    bool only_adds = layer_only_adds();
    if (!writes(flags) && !(flags & (O_PATH | O_DIRECTORY)) && path &&
        (only_adds || layer_leaves_alone(path))) {
        long fd = RAW(openat, folder_fd, path, only_adds ? flags : flags | O_NOFOLLOW);
        if (fd >= 0)
            return fd;
    }
    if (!writes(flags) && !(flags & O_PATH) && lookup_is_plain(folder_fd, path)) {
        long fd = RAW(openat, folder_fd, path, flags | O_NOFOLLOW);
        if (fd != -ELOOP && fd != -ENOTDIR)
            return fd;
    }
    return open_in_view(folder_fd, path, flags, mode);
}

long open_change_folder(const char *path)
{
    struct entry entry;
    long failure = lookup_to_read(&entry, AT_FDCWD, &path, LOOKUP_FOLLOW) ?: RAW(chdir, path);
    lookup_forget_working_folder();
    return failure;
}

long open_working_folder(char *out, size_t size)
{
    char real[PATH_MAX] = "";
    if (!layer_is_on() || RAW(getcwd, real, sizeof real) < 0)
        return RAW(getcwd, out, size);
    const char *path = layer_outer_path(real);
    struct entry entry;
    if (path == real && *path == '/' && lookup_existing(&entry, AT_FDCWD, ".", 0) == -ENOENT)
        return -ENOENT;
    return strlen(path) < size ? stpcpy(out, path) - out + 1 : -ERANGE;
}
