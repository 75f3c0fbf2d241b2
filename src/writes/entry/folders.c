#include "writes/entry/folders.h"

#include "writes/calls/open.h"
#include "writes/entry/hook.h"
#include "writes/view/listing.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 32768,
    DOTS_BYTES = 24,
};

/* A merged folder is read whole at once: names move between its sides as the program writes. */
struct __dirstream {
    int fd;
    bool has_begun, is_whole;
    char *entries;
    size_t at, length, capacity;
    long position;
};

static bool make_room(DIR *folder, size_t bytes)
{
    /* Programs copy a whole struct dirent from an entry that is shorter. */
    size_t needed = folder->length + bytes + sizeof(struct dirent);
    if (needed <= folder->capacity)
        return true;
    char *larger = realloc(folder->entries, folder->capacity + needed);
    folder->entries = larger ?: folder->entries;
    folder->capacity += larger ? needed : 0;
    return larger;
}

static struct dirent64 dots(const struct entry *entry, unsigned count)
{
    struct dirent64 name = {entry->status.st_ino, 0, DOTS_BYTES, DT_DIR, ".."};
    name.d_name[count] = '\0';
    return name;
}

/* Until `take` returns false, which is then the result. */
static bool each_name(struct entry *entry, bool (*take)(const struct dirent64 *, void *),
                      void *context)
{
    struct dirent64 own = dots(entry, 1), above = dots(entry, 2);
    bool goes_on = take(&own, context) && take(&above, context);
    struct listing listing;
    listing_open(&listing, entry);
    for (const struct dirent64 *name; goes_on && (name = listing_next(&listing));)
        goes_on = take(name, context);
    reader_close(&listing.reader);
    return goes_on;
}

static bool keep_name(const struct dirent64 *name, void *context)
{
    DIR *folder = context;
    if (!make_room(folder, name->d_reclen))
        return false;
    memcpy(folder->entries + folder->length, name, name->d_reclen);
    folder->length += name->d_reclen;
    return true;
}

static long read_more(DIR *folder)
{
    struct entry entry;
    bool is_first = !folder->has_begun;
    folder->has_begun = true;
    folder->at = folder->length = 0;
    if (is_first && (folder->is_whole = listing_differs(folder->fd, &entry)))
        return each_name(&entry, keep_name, folder) ? 0 : -ENOMEM;
    if (folder->is_whole || !make_room(folder, CHUNK_BYTES))
        return folder->is_whole ? 0 : -ENOMEM;
    long length = RAW(getdents64, folder->fd, folder->entries, CHUNK_BYTES);
    folder->length = length < 0 ? 0 : (size_t)length;
    return length < 0 && length != -ENOENT ? length : 0;
}

struct dirent *folders_read(DIR *folder)
{
    if (folder->at == folder->length && (raw_result(read_more(folder)) || !folder->length))
        return NULL;
    struct dirent *name = (struct dirent *)(folder->entries + folder->at);
    folder->at += name->d_reclen;
    name->d_off = ++folder->position;
    return name;
}

static DIR *wrap(int fd)
{
    DIR *folder = calloc(1, sizeof *folder);
    if (folder)
        folder->fd = fd;
    return folder;
}

DIR *folders_open(int folder_fd, const char *path)
{
    long fd =
        raw_result(open_at(folder_fd, path, O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC, 0));
    DIR *folder = fd < 0 ? NULL : wrap((int)fd);
    if (!folder)
        raw_close(fd);
    return folder;
}

int folders_close(DIR *folder)
{
    if (!folder)
        return (int)raw_result(-EINVAL);
    int fd = folder->fd;
    free(folder->entries);
    free(folder);
    return (int)raw_result(RAW(close, fd));
}

HOOK(DIR *, opendir, (const char *path))
{
    return folders_open(AT_FDCWD, path);
}

HOOK(DIR *, fdopendir, (int fd))
{
    struct stat status;
    return raw_result(raw_fstat(fd, &status)
                          ?: S_ISDIR(status.st_mode) ? 0
                                                     : -ENOTDIR)
               ? NULL
               : wrap(fd);
}

HOOK(int, closedir, (DIR * folder))
{
    return folders_close(folder);
}

HOOK(struct dirent *, readdir, (DIR * folder))
{
    return folders_read(folder);
}
ALIAS(readdir64, readdir);

HOOK(int, readdir_r, (DIR * folder, struct dirent *out, struct dirent **found))
{
    const struct dirent *name = folders_read(folder);
    *found =
        name ? memcpy(out, name, offsetof(struct dirent, d_name) + strlen(name->d_name) + 1) : NULL;
    return 0;
}
ALIAS(readdir64_r, readdir_r);

HOOK(int, dirfd, (DIR * folder))
{
    return folder->fd;
}

HOOK(long, telldir, (DIR * folder))
{
    return folder->position;
}

HOOK(void, seekdir, (DIR * folder, long position))
{
    RAW(lseek, folder->fd, 0, SEEK_SET);
    *folder = (DIR){folder->fd, .entries = folder->entries, .capacity = folder->capacity};
    while (folder->position < position && folders_read(folder))
        continue;
}

HOOK(void, rewinddir, (DIR * folder))
{
    hook_seekdir(folder, 0);
}

/* With no stream to keep them in, the descriptor's offset counts the names that were given. */
struct window {
    char *out;
    size_t length, size;
    long skipped, position;
};

static bool give_name(const struct dirent64 *name, void *context)
{
    struct window *window = context;
    if (window->skipped++ < window->position)
        return true;
    if (window->length + name->d_reclen > window->size)
        return false;
    struct dirent64 *given = memcpy(window->out + window->length, name, name->d_reclen);
    given->d_off = ++window->position;
    window->length += name->d_reclen;
    return true;
}

long folders_read_raw(int fd, char *out, size_t size)
{
    struct entry entry;
    if (!listing_differs(fd, &entry))
        return RAW(getdents64, fd, out, size);
    struct window window = {out, .size = size, .position = RAW(lseek, fd, 0, SEEK_CUR)};
    bool is_all = each_name(&entry, give_name, &window);
    RAW(lseek, fd, window.position, SEEK_SET);
    return is_all || window.length ? (long)window.length : -EINVAL;
}

HOOK_AS(ssize_t, getdents64, (int fd, void *out, size_t size), folders_read_raw(fd, out, size))
