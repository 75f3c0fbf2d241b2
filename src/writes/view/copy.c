#include "writes/view/copy.h"

#include "writes/base/raw.h"
#include "writes/base/reader.h"

#include <linux/fs.h>
#include <sys/param.h>
#include <unistd.h>

#define CHUNK_BYTES (1L << 30)

static void set_attributes(const char *path, const struct stat *status, mode_t mode)
{
    RAW(fchownat, AT_FDCWD, path, status->st_uid, status->st_gid, 0);
    RAW(fchmodat, AT_FDCWD, path, mode & ALLPERMS);
    RAW(utimensat, AT_FDCWD, path, ((struct timespec[]){status->st_atim, status->st_mtim}), 0);
}

/* Whatever the lower folder's mode is, we must be able to put copies in the upper one. */
static long make_folder(char *upper)
{
    const char *path = layer_outer_path(upper);
    struct stat lower;
    if (raw_exists(upper))
        return 0;
    if (!strcmp(path, "/"))
        return -ENOENT; /* the command has removed the layer */
    char *slash = strrchr(upper, '/');
    *slash = '\0';
    long failure = make_folder(upper);
    *slash = '/';
    if (failure || (failure = raw_lstat(path, &lower)))
        return failure;
    layer_note_path(path);
    layer_note(MARK_MERGED, layer_inode_key(&lower));
    if (!(failure = layer_checked(RAW(mkdirat, AT_FDCWD, upper, S_IRWXU))))
        set_attributes(upper, &lower, lower.st_mode | S_IRWXU);
    return failure == -EEXIST ? 0 : failure;
}

long copy_folder(struct entry *entry)
{
    return make_folder(entry->upper);
}

static long make_parent(struct entry *entry, bool needs_leave)
{
    layer_note_path(entry->path);
    if (entry->is_cut_off)
        return 0;
    char *slash = strrchr(entry->upper, '/');
    *slash = '\0';
    const char *folder = layer_outer_path(entry->upper);
    long failure = needs_leave && !layer_has(MARK_ADOPTED, layer_path_key(folder))
                       ? RAW(faccessat, AT_FDCWD, folder, W_OK | X_OK)
                       : 0;
    failure = failure ?: make_folder(entry->upper);
    *slash = '/';
    return failure;
}

long copy_make_room(struct entry *entry)
{
    return make_parent(entry, true);
}

static long copy_range(long from, long to, off_t start, off_t end)
{
    char buffer[8192];
    for (bool is_direct = true; start < end;) {
        off_t offsets[] = {start, start};
        long count = is_direct ? RAW(copy_file_range, from, &offsets[0], to, &offsets[1],
                                     MIN(end - start, CHUNK_BYTES))
                               : 0;
        if (count <= 0) {
            is_direct = false;
            count = RAW(pread64, from, buffer, MIN(end - start, (off_t)sizeof buffer), start);
            if (!count)
                return 0;
            count = count < 0 ? count : RAW(pwrite64, to, buffer, count, start);
        }
        if (count < 0 && count != -EINTR)
            return count;
        start += MAX(count, 0);
    }
    return 0;
}

static long copy_data(long from, long to, off_t size)
{
    if (!RAW(ioctl, to, FICLONE, from))
        return 0;
    long failure = RAW(ftruncate, to, size);
    for (off_t end = 0; !failure && end < size;) {
        off_t start = RAW(lseek, from, end, SEEK_DATA);
        if (start == -ENXIO)
            break;
        start = start < 0 ? end : start;
        end = RAW(lseek, from, start, SEEK_HOLE);
        end = end > start ? end : size;
        failure = copy_range(from, to, start, end);
    }
    return failure;
}

long copy_file(const char *source, const struct stat *status, bool with_data, const char *target)
{
    long to = raw_open(target, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (to < 0)
        return to;
    long failure = 0;
    if (with_data && status->st_size) {
        long from = raw_open(source, O_RDONLY, 0);
        failure = from < 0 ? from : copy_data(from, to, status->st_size);
        raw_close(from);
    }
    raw_close(to);
    if (failure)
        RAW(unlinkat, AT_FDCWD, target, 0);
    else
        set_attributes(target, status, status->st_mode);
    return failure;
}

/* Of several processes that do this at once, one wins, and all use its file. */
static long make_mark(enum mark mark, const char *source, const struct stat *status, bool with_data)
{
    uint64_t key = layer_inode_key(status);
    if (layer_has(mark, key))
        return 0;
    struct own_path draft = layer_draft_path();
    struct stat made;
    long failure = layer_checked(copy_file(source, status, with_data, draft.text));
    if (failure || (failure = raw_lstat(draft.text, &made)))
        return failure;
    char origin[48];
    path_put_hex(stpcpy(path_put_hex(origin, status->st_dev), " "), status->st_ino);
    failure = mark == MARK_COPY ? layer_add(MARK_ORIGIN, layer_inode_key(&made), origin) : 0;
    layer_note(mark, key);
    if (status->st_nlink > 1)
        layer.state->has_aliases = true;
    failure = failure
                  ?: layer_checked(RAW(linkat, AT_FDCWD, draft.text, AT_FDCWD,
                                       layer_mark_path(mark, key).text));
    if (failure)
        RAW(unlinkat, AT_FDCWD, layer_mark_path(MARK_ORIGIN, layer_inode_key(&made)).text, 0);
    RAW(unlinkat, AT_FDCWD, draft.text, 0);
    layer.state->copies += mark == MARK_COPY;
    return failure == -EEXIST ? 0 : failure;
}

long copy_inode(const char *source, const struct stat *status, bool with_data)
{
    return make_mark(MARK_COPY, source, status, with_data);
}

static long move_to_mark(struct entry *entry, enum mark mark, bool with_data)
{
    layer_note_path(entry->path);
    long failure = make_mark(mark, entry->real, &entry->status, with_data);
    if (failure)
        return failure;
    stpcpy(entry->target, layer_mark_path(mark, layer_inode_key(&entry->status)).text);
    entry->real = entry->target;
    entry->is_borrowed = false;
    return 0;
}

long copy_attributes(struct entry *entry)
{
    return move_to_mark(entry, MARK_ATTRIBUTES, false);
}

long copy_up(struct entry *entry, bool with_data)
{
    long failure = make_parent(entry, false) ?: move_to_mark(entry, MARK_COPY, with_data);
    if (failure)
        return failure;
    struct own_path draft = layer_draft_path();
    failure =
        RAW(linkat, AT_FDCWD, entry->real, AT_FDCWD, entry->is_stub ? draft.text : entry->upper);
    if (!failure && entry->is_stub)
        failure = RAW(renameat, AT_FDCWD, draft.text, AT_FDCWD, entry->upper);
    if (failure && failure != -EEXIST)
        return layer_checked(failure);
    entry->real = entry->upper;
    entry->in_upper = true;
    entry->is_stub = false;
    return 0;
}

long copy_name(const char *lower, const struct stat *status, const char *upper)
{
    char text[sizeof STUB_PREFIX + PATH_MAX];
    if (S_ISLNK(status->st_mode)) {
        long length = raw_read_link(lower, text, PATH_MAX);
        if (length < 0)
            return length;
    } else {
        stpcpy(stpcpy(text, STUB_PREFIX), lower);
        layer.state->has_stubs = true;
    }
    return layer_checked(RAW(symlinkat, text, AT_FDCWD, upper));
}

static long copy_tree(char *upper)
{
    const char *path = layer_outer_path(upper);
    struct stat lower, above;
    if (layer_has(MARK_GONE, layer_path_key(path)) || raw_lstat(path, &lower))
        return 0;
    bool is_there = !raw_lstat(upper, &above);
    if (!S_ISDIR(lower.st_mode) || (is_there && !S_ISDIR(above.st_mode)))
        return is_there ? 0 : copy_name(path, &lower, upper);
    long failure = make_folder(upper);
    struct reader reader;
    reader_open(&reader, path);
    char *end = strchr(upper, '\0');
    for (const struct dirent64 *name; !failure && (name = reader_next(&reader)); *end = '\0')
        failure = path_append(upper, name->d_name) ? copy_tree(upper) : -ENAMETOOLONG;
    reader_close(&reader);
    if (!is_there)
        set_attributes(upper, &lower, lower.st_mode);
    else if (!layer_has(MARK_ADOPTED, layer_path_key(path)))
        RAW(fchmodat, AT_FDCWD, upper, lower.st_mode & ALLPERMS);
    return failure;
}

long copy_names(struct entry *entry)
{
    return entry->in_lower ? make_parent(entry, false) ?: copy_tree(entry->upper) : 0;
}
