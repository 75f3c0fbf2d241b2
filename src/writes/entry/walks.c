/* libc's functions that go through folders for the program: scandir, glob and ftw. */
#include "writes/calls/open.h"
#include "writes/calls/status.h"
#include "writes/entry/folders.h"
#include "writes/entry/hook.h"

#include <ftw.h>
#include <glob.h>
#include <stdlib.h>

typedef int name_filter(const struct dirent *);
typedef int name_order(const void *, const void *);

HOOK(int, scandirat,
     (int fd, const char *path, struct dirent ***out, name_filter *wants, name_order *order))
{
    DIR *folder = folders_open(fd, path);
    if (!folder)
        return -1;
    struct dirent **names = NULL, **more = NULL;
    size_t count = 0, capacity = 0;
    const struct dirent *name;
    while ((name = folders_read(folder))) {
        if (wants && !wants(name))
            continue;
        if (count == capacity &&
            !(more = reallocarray(names, capacity += count + 16, sizeof(void *))))
            break;
        if (!((names = more)[count] = malloc(name->d_reclen)))
            break;
        memcpy(names[count++], name, name->d_reclen);
    }
    bool is_short = name;
    folders_close(folder);
    if (is_short) {
        while (count)
            free(names[--count]);
        free(names);
        return (int)raw_result(-ENOMEM);
    }
    if (order && count)
        qsort(names, count, sizeof(void *), order);
    *out = names;
    return (int)count;
}
ALIAS(scandirat64, scandirat);

HOOK(int, scandir, (const char *path, struct dirent ***out, name_filter *wants, name_order *order))
{
    return hook_scandirat(AT_FDCWD, path, out, wants, order);
}
ALIAS(scandir64, scandir);

static void *open_for_glob(const char *path)
{
    return folders_open(AT_FDCWD, path);
}

static struct dirent *read_for_glob(void *folder)
{
    return folders_read(folder);
}

static void close_for_glob(void *folder)
{
    folders_close(folder);
}

static int stat_for_glob(const char *path, struct stat *status)
{
    return (int)raw_result(status_at(AT_FDCWD, path, status, 0));
}

static int lstat_for_glob(const char *path, struct stat *status)
{
    return (int)raw_result(status_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW));
}

HOOK(int, glob, (const char *pattern, int flags, void *on_error, glob_t *found))
{
    if (!(flags & GLOB_ALTDIRFUNC)) {
        found->gl_opendir = open_for_glob;
        found->gl_readdir = read_for_glob;
        found->gl_closedir = close_for_glob;
        found->gl_stat = stat_for_glob;
        found->gl_lstat = lstat_for_glob;
    }
    return NEXT(glob)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);
}
ALIAS(glob64, glob);

typedef int visitor(const char *, const struct stat *, int, struct FTW *);

struct walk {
    visitor *visit;
    int flags;
    long start_fd; /* the working folder, which FTW_CHDIR changes */
    char path[PATH_MAX];
};

struct ancestor {
    struct stat status;
    const struct ancestor *above;
};

static int report(struct walk *walk, const struct stat *status, int type, int level)
{
    const char *slash = strrchr(walk->path, '/');
    struct FTW place = {slash && slash[1] ? (int)(slash + 1 - walk->path) : 0, level};
    if (walk->flags & FTW_CHDIR) {
        char folder[PATH_MAX];
        stpcpy(mempcpy(folder, walk->path, (size_t)place.base), ".");
        RAW(fchdir, walk->start_fd);
        if (raw_result(open_change_folder(folder)))
            return -1;
    }
    return walk->visit(walk->path, status, type, &place);
}

static bool is_skipped(const struct walk *walk, const struct ancestor *own)
{
    for (const struct ancestor *above = own->above; above; above = above->above)
        if (layer_inode_key(&above->status) == layer_inode_key(&own->status))
            return true;
    /* What the program has made lies on the layer's device. */
    struct stat upper;
    return own->above && walk->flags & FTW_MOUNT &&
           own->above->status.st_dev != own->status.st_dev &&
           (raw_lstat(layer.files, &upper) ||
            (upper.st_dev != own->status.st_dev && upper.st_dev != own->above->status.st_dev));
}

static int walk_tree(struct walk *walk, const struct ancestor *above, int level)
{
    struct ancestor own = {.above = above};
    int fd = (int)walk->start_fd, flags = walk->flags & FTW_PHYS ? AT_SYMLINK_NOFOLLOW : 0;
    long failure = status_at(fd, walk->path, &own.status, flags);
    if (failure && !status_at(fd, walk->path, &own.status, AT_SYMLINK_NOFOLLOW))
        return report(walk, &own.status, FTW_SLN, level);
    if (failure)
        return above ? report(walk, &own.status, FTW_NS, level) : (int)raw_result(failure);
    if (is_skipped(walk, &own))
        return 0;
    if (!S_ISDIR(own.status.st_mode))
        return report(walk, &own.status, S_ISLNK(own.status.st_mode) ? FTW_SL : FTW_F, level);
    DIR *folder = folders_open(fd, walk->path);
    if (!folder)
        return report(walk, &own.status, FTW_DNR, level);
    bool takes_actions = walk->flags & FTW_ACTIONRETVAL;
    int result = walk->flags & FTW_DEPTH ? 0 : report(walk, &own.status, FTW_D, level);
    char *end = strchr(walk->path, '\0');
    for (const struct dirent *name; !result && (name = folders_read(folder)); *end = '\0') {
        if (path_is_dots(name->d_name))
            continue;
        result = path_append(walk->path, name->d_name) ? walk_tree(walk, &own, level + 1)
                                                       : (int)raw_result(-ENAMETOOLONG);
        if (takes_actions && result == FTW_SKIP_SIBLINGS) {
            *end = '\0';
            result = 0;
            break;
        }
        result = takes_actions && result == FTW_SKIP_SUBTREE ? 0 : result;
    }
    folders_close(folder);
    return !result && walk->flags & FTW_DEPTH ? report(walk, &own.status, FTW_DP, level) : result;
}

HOOK(int, nftw, (const char *path, visitor *visit, int most_open, int flags))
{
    if (!layer_is_on())
        return NEXT(nftw)(path, visit, most_open, flags);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    struct walk walk = {visit, flags, flags & FTW_CHDIR ? raw_open(".", O_PATH, 0) : AT_FDCWD, ""};
    memcpy(walk.path, path, length < PATH_MAX ? length : 0);
    int result = walk_tree(&walk, NULL, 0);
    if (flags & FTW_CHDIR) {
        RAW(fchdir, walk.start_fd);
        lookup_forget_working_folder();
        raw_close(walk.start_fd);
    }
    bool is_skip = result == FTW_SKIP_SUBTREE || result == FTW_SKIP_SIBLINGS;
    return flags & FTW_ACTIONRETVAL && is_skip ? 0 : result;
}
ALIAS(nftw64, nftw);

/* Its visitor takes one argument less, and ignores the last. */
HOOK(int, ftw, (const char *path, visitor *visit, int most_open))
{
    return hook_nftw(path, visit, most_open, 0);
}
ALIAS(ftw64, ftw);
