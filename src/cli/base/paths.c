#include "cli/base/paths.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* From the command's folder. A wheel shares its prefix with other packages, and perhaps with an
 * older `make install`, so its command looks nowhere but in its own folder. */
#ifdef BSGUARD_WHEEL
#define PLACES(name, installed)    \
    {                              \
        "../libexec/bsguard/" name \
    }
#else
#define PLACES(name, installed) \
    {                           \
        name, installed name    \
    }
#endif

static const char *const places[][2] = {
    [OWN_SHIM] = PLACES("libbsguard.so", "../lib/"),
    [OWN_TORCH] = PLACES("libbsguard-torch.so", "../lib/bsguard/"),
    [OWN_WRITES] = PLACES("libbsguard-writes.so", "../lib/bsguard/"),
    [OWN_SIMULATOR] = PLACES("sim", "../lib/bsguard/"),
    [OWN_STARTUP] = PLACES("python/bsguard/startup/site", "../lib/bsguard/"),
    [OWN_UPLOADS] = PLACES("python/bsguard/uploads/table.txt", "../lib/bsguard/"),
#ifdef BSGUARD_WHEEL
    [OWN_WORKLOADS] = {NULL},
#else
    [OWN_WORKLOADS] = PLACES("workloads", "../lib/bsguard/"),
#endif
};

bool paths_is_shipped(enum own_file file)
{
    return file == OWN_COMMAND || places[file][0];
}

char *paths_own(enum own_file file, struct error *error)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) /* a chroot with no /proc */
        self = realpath((const char *)getauxval(AT_EXECFN), NULL);
    if (!self)
        error_set(error, "cannot find the bsguard executable: %s", strerror(errno));
    if (!self || file == OWN_COMMAND)
        return self;

    *strrchr(self, '/') = '\0';
    char *found = NULL;
    for (int i = 0; i < 2 && places[file][i] && !found; i++) {
        char *candidate = xasprintf("%s/%s", self, places[file][i]);
        found = realpath(candidate, NULL);
        free(candidate);
    }
    if (!found && !places[file][1])
        error_set(error, "%s/%s does not exist; install bsguard again", self, places[file][0]);
    else if (!found)
        error_set(error, "neither %s/%s nor %s/%s exists; build or install bsguard again", self,
                  places[file][0], self, places[file][1]);
    free(self);
    return found;
}

bool paths_is_asan(const char *library)
{
    return strstr(library, "libasan.") || strstr(library, "libclang_rt.asan");
}

static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return errno == ENOENT || errno == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EXIT_CANNOT_RUN;
}

int paths_find_program(const char *name, const char *search_path, char **path, struct error *error)
{
    bool direct = strchr(name, '/') || !*name;
    int worst = EXIT_NOT_FOUND;
    struct span rest = span_of(direct ? "" : search_path ? search_path : "/bin:/usr/bin");
    while (rest.start) {
        struct span folder = span_split(&rest, ':');
        *path =
            xasprintf("%.*s%s%s", (int)folder.length, folder.start, folder.length ? "/" : "", name);
        int result = check_program(*path);
        if (result == 0)
            return 0;
        if (result == EXIT_CANNOT_RUN && (direct || access(*path, F_OK) == 0))
            worst = result;
        free(*path);
    }
    *path = NULL;
    error_set(error, "cannot run '%s': %s", name,
              worst == EXIT_CANNOT_RUN ? "permission denied, or not an executable file"
              : direct                 ? "no such file"
                                       : "not found in PATH");
    return worst;
}

const char *paths_temporary(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

char *paths_make_folder(const char *parent, const char *purpose, struct error *error)
{
    parent = parent ?: paths_temporary();
    char *pattern = xasprintf("%s/" PATHS_FOLDER_PREFIX "%s-XXXXXX", parent, purpose);
    char *folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!folder)
        error_set(error, "cannot make a folder in %s: %s", parent, strerror(errno));
    free(pattern);
    return folder;
}

char *paths_resolve(const char *path, const char *home)
{
    char *above, *real;
    if (home && *path == '~' && (!path[1] || path[1] == '/')) {
        real = paths_resolve(above = xasprintf("%s%s", home, path + 1), NULL);
        free(above);
        return real;
    }
    if ((real = realpath(path, NULL)) || !strcmp(path, ".") || !strcmp(path, "/"))
        return real ?: xstrdup("/nonexistent");
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    above = paths_resolve(slash ? strndupa(path, (size_t)(slash - path) ?: 1) : ".", NULL);
    if (strcmp(name, "..") == 0)
        strrchr(above, '/')[strrchr(above, '/') == above] = '\0';
    if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
        return above;
    real = xasprintf("%s/%s", above[1] ? above : "", name);
    free(above);
    return real;
}

size_t paths_existing_length(const char *path)
{
    char *start = strdupa(path);
    for (struct stat status; *start && (stat(start, &status) || !S_ISDIR(status.st_mode));)
        *strrchr(start, '/') = '\0';
    return strlen(start);
}

/* Only folders tell of a mount point: on an overlay, files have another device than their folder.
 */
static void remove_at(int above_fd, const char *name, const dev_t *device)
{
    struct stat status;
    if (!unlinkat(above_fd, name, 0) || fstatat(above_fd, name, &status, AT_SYMLINK_NOFOLLOW) ||
        !S_ISDIR(status.st_mode) || (device && status.st_dev != *device))
        return;
    /* One that is empty goes whatever its mode is. */
    if (!unlinkat(above_fd, name, AT_REMOVEDIR) ||
        (~status.st_mode & S_IRWXU && fchmodat(above_fd, name, S_IRWXU, 0)))
        return;
    int fd = openat(above_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *list = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; list && (entry = readdir(list));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_at(fd, entry->d_name, &status.st_dev);
    if (list)
        closedir(list);
    unlinkat(above_fd, name, AT_REMOVEDIR);
}

void paths_remove_tree(const char *folder)
{
    remove_at(AT_FDCWD, folder, NULL);
}
