#include "writes/calls/rename.h"

#include "writes/base/raw.h"
#include "writes/calls/names.h"
#include "writes/calls/status.h"
#include "writes/view/copy.h"
#include "writes/view/listing.h"

#include <stdio.h>

enum {
    SAME_FILE = 1
};

static long rename_really(int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
    return RAW_PADDED(flags ? SYS_renameat2 : SYS_renameat, from_fd, from, to_fd, to, flags, 0);
}

static bool is_folder(const struct entry *entry)
{
    return entry->exists && S_ISDIR(entry->status.st_mode);
}

static bool are_one_file(const struct entry *from, const struct entry *to)
{
    struct stat first, second;
    return to->exists && !status_at(AT_FDCWD, from->path, &first, AT_SYMLINK_NOFOLLOW) &&
           !status_at(AT_FDCWD, to->path, &second, AT_SYMLINK_NOFOLLOW) &&
           layer_inode_key(&first) == layer_inode_key(&second);
}

/* In the kernel's order. */
static long check(const struct entry *from, struct entry *to, unsigned flags)
{
    bool exchanges = flags & RENAME_EXCHANGE;
    if (from->dots || to->dots || !from->length || !to->length)
        return -EBUSY;
    if (!from->exists || (exchanges && !to->exists))
        return -ENOENT;
    if (flags & RENAME_NOREPLACE && to->exists)
        return -EEXIST;
    if ((from->wants_folder && !is_folder(from)) ||
        (to->wants_folder && !is_folder(exchanges ? to : from)))
        return -ENOTDIR;
    if (are_one_file(from, to))
        return SAME_FILE;
    if (text_path_is_within(to->path, from->path))
        return -EINVAL;
    if (text_path_is_within(from->path, to->path))
        return exchanges ? -EINVAL : -ENOTEMPTY;
    if (exchanges || !to->exists)
        return 0;
    if (is_folder(from) != is_folder(to))
        return is_folder(from) ? -ENOTDIR : -EISDIR;
    return is_folder(to) && !listing_is_empty(to) ? -ENOTEMPTY : 0;
}

static long hide(const struct entry *entry)
{
    long failure = names_hide(entry);
    return failure == -EEXIST ? 0 : failure;
}

/* The filter does not know the names in a folder that has moved, so it gets no lower side. */
static long put_in_place(const char *source, bool is_whole_folder, struct entry *to, unsigned flags)
{
    long failure = is_whole_folder ? hide(to) : 0;
    failure = failure ?: layer_checked(rename_really(AT_FDCWD, source, AT_FDCWD, to->upper, flags));
    return failure ?: to->in_lower ? hide(to) : 0;
}

static long rename_privately(struct entry *from, struct entry *to, unsigned flags)
{
    bool exchanges = flags & RENAME_EXCHANGE;
    long failure = copy_make_room(from) ?: copy_make_room(to) ?: copy_names(from);
    if (!failure && exchanges)
        failure = copy_names(to) ?: hide(to);
    if (!failure && (from->in_lower || exchanges))
        failure = hide(from);
    return failure ?: put_in_place(from->upper, is_folder(from), to, flags);
}

/* Copies what the view has at `path` to the real `target`, or with NULL removes it. */
static long carry(char *path, char *target)
{
    struct entry entry;
    long failure = lookup_existing(&entry, AT_FDCWD, path, 0);
    if (failure)
        return failure;
    if (!is_folder(&entry)) {
        if (!target)
            return names_remove(AT_FDCWD, path, 0);
        return S_ISREG(entry.status.st_mode)   ? copy_file(entry.real, &entry.status, true, target)
               : S_ISLNK(entry.status.st_mode) ? copy_name(entry.real, &entry.status, target)
                                               : -EXDEV;
    }
    failure = target ? RAW(mkdirat, AT_FDCWD, target, entry.status.st_mode | S_IRWXU) : 0;
    struct listing listing;
    listing_open(&listing, &entry);
    for (const struct dirent64 *name; !failure && (name = listing_next(&listing));) {
        if (!path_append(path, name->d_name) || (target && !path_append(target, name->d_name))) {
            failure = -ENAMETOOLONG;
            break;
        }
        failure = carry(path, target);
        *strrchr(path, '/') = '\0';
        if (target)
            *strrchr(target, '/') = '\0';
    }
    reader_close(&listing.reader);
    return failure ?: target ? 0 : names_remove(AT_FDCWD, path, AT_REMOVEDIR);
}

/* To the program they are one file system, so it does not expect EXDEV. */
static long rename_across(struct entry *from, struct entry *to, unsigned flags)
{
    if (flags & RENAME_EXCHANGE)
        return -EXDEV;
    char path[PATH_MAX], draft[PATH_MAX];
    struct own_path own = layer_draft_path();
    bool is_real = lookup_zone(to);
    stpcpy(path, from->path);
    stpcpy(draft, is_real ? to->path : own.text);
    if (is_real && to->length + 32 < sizeof draft)
        stpcpy(stpcpy(strrchr(draft, '/'), "/.new-"), strrchr(own.text, '/') + 1);
    long failure = is_real ? carry(path, draft) : copy_make_room(to) ?: layer_checked(carry(path, draft));
    if (!failure)
        failure = is_real ? rename_really(AT_FDCWD, draft, AT_FDCWD, to->path, flags)
                          : put_in_place(draft, is_folder(from), to, flags);
    if (failure && is_folder(from))
        carry(draft, NULL);
    else if (failure)
        RAW(unlinkat, AT_FDCWD, draft, 0);
    return failure ?: carry(path, NULL);
}

/* An older file that left its zone for the layer would be lost with the layer. */
static bool is_programs_own(const struct entry *entry)
{
    struct statx file = {0}, root = {0};
    RAW(statx, AT_FDCWD, entry->path, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &file);
    RAW(statx, AT_FDCWD, layer.root, 0, STATX_BTIME, &root);
    return !is_folder(entry) && file.stx_mask & root.stx_mask & STATX_BTIME &&
           (file.stx_btime.tv_sec != root.stx_btime.tv_sec
                ? file.stx_btime.tv_sec > root.stx_btime.tv_sec
                : file.stx_btime.tv_nsec > root.stx_btime.tv_nsec);
}

long rename_at(int from_fd, const char *from_path, int to_fd, const char *to_path, unsigned flags)
{
    if (!layer_is_on())
        return rename_really(from_fd, from_path, to_fd, to_path, flags);
    if (flags && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    struct entry from, to;
    long failure = lookup(&from, from_fd, from_path, LOOKUP_NAME)
                       ?: lookup(&to, to_fd, to_path, LOOKUP_NAME) ?: check(&from, &to, flags);
    if (failure)
        return failure == SAME_FILE ? 0 : failure;
    if (lookup_zone(&from) && lookup_zone(&to))
        failure = rename_really(AT_FDCWD, from.path, AT_FDCWD, to.path, flags);
    else if (lookup_zone(&to) || (lookup_zone(&from) && is_programs_own(&from)))
        failure = rename_across(&from, &to, flags);
    else
        failure = rename_privately(&from, &to, flags);
    /* Landlock keeps a zone's own folder where it is. */
    if (failure == -EACCES && (zones_begin_at(from.path) || zones_begin_at(to.path)))
        failure = rename_privately(&from, &to, flags);
    names_note_change(&from);
    names_note_change(&to);
    return failure;
}
