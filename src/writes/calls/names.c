#include "writes/calls/names.h"

#include "writes/base/raw.h"
#include "writes/view/copy.h"
#include "writes/view/deferred.h"
#include "writes/view/listing.h"

static long make_room(struct entry *entry, const char **path)
{
    if (entry->exists)
        return -EEXIST;
    *path = lookup_zone(entry) ? entry->path : entry->upper;
    return *path == entry->upper ? copy_make_room(entry) : 0;
}

long names_prepare(struct entry *entry, int folder_fd, const char **path)
{
    if (!layer_is_on())
        return 0;
    long failure = lookup(entry, folder_fd, *path, LOOKUP_NAME);
    return failure ?: entry->wants_folder && !entry->exists ? -ENOENT : make_room(entry, path);
}

static long checked(const struct entry *entry, const char *path, long result)
{
    return path == entry->upper ? layer_checked(result) : result;
}

/* Landlock has kept the zone's own folder from being removed, and it was hidden instead. */
static bool bring_back_zone(const struct entry *entry)
{
    struct reader reader;
    if (!entry->is_gone || !zones_begin_at(entry->path))
        return false;
    reader_open(&reader, entry->path);
    bool is_empty = reader.fd >= 0 && !reader_next(&reader);
    reader_close(&reader);
    layer.state->shape++;
    return is_empty &&
           !RAW(unlinkat, AT_FDCWD, layer_mark_path(MARK_GONE, layer_path_key(entry->path)).text);
}

long names_make_folder(int folder_fd, const char *path, mode_t mode)
{
    struct entry entry;
    if (!layer_is_on())
        return RAW(mkdirat, folder_fd, path, mode);
    long failure = lookup(&entry, folder_fd, path, LOOKUP_NAME);
    if (failure || entry.exists)
        return failure ?: -EEXIST;
    if (bring_back_zone(&entry) ||
        (!entry.is_cut_off && !entry.is_gone && zones_lie_within(entry.path) &&
         !RAW(mkdirat, AT_FDCWD, entry.path, mode)))
        return 0;
    return make_room(&entry, &path) ?: checked(&entry, path, RAW(mkdirat, AT_FDCWD, path, mode));
}

long names_make_node(int folder_fd, const char *path, mode_t mode, dev_t device)
{
    struct entry entry;
    return names_prepare(&entry, folder_fd, &path)
               ?: checked(&entry, path, RAW(mknodat, folder_fd, path, mode, device));
}

long names_make_symlink(const char *text, int folder_fd, const char *path)
{
    struct entry entry;
    return names_prepare(&entry, folder_fd, &path)
               ?: checked(&entry, path, RAW(symlinkat, text, folder_fd, path));
}

static long link_privately(struct entry *from, const struct entry *to)
{
    bool is_small = S_ISREG(from->status.st_mode) && !deferred_suits(from, 0);
    if (from->is_borrowed && !is_small) {
        layer.state->has_aliases = true;
        return copy_name(from->real, &from->status, to->upper);
    }
    long failure = from->is_borrowed ? copy_up(from, true) : 0;
    deferred_catch_up();
    return failure ?: layer_checked(RAW(linkat, AT_FDCWD, from->real, AT_FDCWD, to->upper));
}

long names_link(int from_fd, const char *from_path, int to_fd, const char *to_path, int flags)
{
    if (!layer_is_on())
        return RAW(linkat, from_fd, from_path, to_fd, to_path, flags);
    struct fd_path open_file = path_of_fd(from_fd);
    if (flags & AT_EMPTY_PATH && from_path && !*from_path) {
        from_path = open_file.text;
        flags = AT_SYMLINK_FOLLOW;
    }
    struct entry from, to;
    unsigned how = flags & AT_SYMLINK_FOLLOW ? LOOKUP_FOLLOW | LOOKUP_WRITE : 0;
    long failure =
        lookup_existing(&from, from_fd, from_path, how) ?: names_prepare(&to, to_fd, &to_path);
    if (failure || S_ISDIR(from.status.st_mode))
        return failure ?: -EPERM;
    if (to_path == to.upper && !from.is_magic)
        return link_privately(&from, &to);
    /* A real name for any other file would be a way to change it. */
    return lookup_zone(&from) ? RAW(linkat, AT_FDCWD, from.real, AT_FDCWD, to_path, flags) : -EXDEV;
}

long names_hide(const struct entry *entry)
{
    struct stat lower;
    if (entry->in_lower && (raw_lstat(entry->path, &lower) || !S_ISREG(lower.st_mode)))
        layer.state->hides_ways = true;
    layer_note_path(entry->path);
    return entry->is_cut_off ? 0 : layer_add(MARK_GONE, layer_path_key(entry->path), entry->path);
}

void names_note_change(const struct entry *entry)
{
    if (entry->exists && (S_ISDIR(entry->status.st_mode) || S_ISLNK(entry->status.st_mode)))
        layer.state->shape++;
}

static long remove_privately(struct entry *entry, int flags)
{
    long failure = copy_make_room(entry);
    if (!failure && flags & AT_REMOVEDIR && !listing_is_empty(entry))
        failure = -ENOTEMPTY;
    if (!failure && entry->in_lower)
        failure = names_hide(entry);
    if (failure && failure != -EEXIST)
        return failure;
    if (entry->in_upper)
        return RAW(unlinkat, AT_FDCWD, entry->upper, flags);
    /* The folder's time changes, as it would. */
    *strrchr(entry->upper, '/') = '\0';
    RAW(utimensat, AT_FDCWD, entry->upper, NULL);
    return failure ? -ENOENT : 0;
}

long names_remove(int folder_fd, const char *path, int flags)
{
    if (!layer_is_on() || flags & ~AT_REMOVEDIR)
        return RAW(unlinkat, folder_fd, path, flags);
    struct entry entry;
    long failure = lookup_existing(&entry, folder_fd, path, LOOKUP_NAME);
    if (failure)
        return failure;
    if (S_ISDIR(entry.status.st_mode) != (flags == AT_REMOVEDIR))
        return flags ? -ENOTDIR : -EISDIR;
    if (entry.dots || !entry.length)
        return entry.dots == 1 ? -EINVAL : entry.dots ? -ENOTEMPTY : -EBUSY;
    bool is_real = lookup_zone(&entry);
    if (is_real)
        failure = RAW(unlinkat, AT_FDCWD, entry.path, flags);
    if (!is_real || (failure == -EACCES && zones_begin_at(entry.path)))
        failure = remove_privately(&entry, flags);
    names_note_change(&entry);
    return failure;
}
