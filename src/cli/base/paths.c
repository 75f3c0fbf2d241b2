#include "cli/base/paths.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "common/text.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* From the command's folder. A wheel shares its prefix with other packages, and perhaps with an
 * older `make install`, so its command looks nowhere but in its own folder. */
static const char *const places[][2] = {
#ifdef BSGUARD_WHEEL
    [OWN_SHIM] = {"../libexec/bsguard/libbsguard.so"},
    [OWN_TORCH] = {"../libexec/bsguard/libbsguard-torch.so"},
    [OWN_SIMULATOR] = {"../libexec/bsguard/sim"},
    [OWN_WARM] = {"../libexec/bsguard/python/bsguard/warm"},
    [OWN_WORKLOADS] = {NULL},
#else
    [OWN_SHIM] = {"libbsguard.so", "../lib/libbsguard.so"},
    [OWN_TORCH] = {"libbsguard-torch.so", "../lib/bsguard/libbsguard-torch.so"},
    [OWN_SIMULATOR] = {"sim", "../lib/bsguard/sim"},
    [OWN_WARM] = {"python/bsguard/warm", "../lib/bsguard/python/bsguard/warm"},
    [OWN_WORKLOADS] = {"workloads", "../lib/bsguard/workloads"},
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

char *paths_make_scratch(const char *parent, const char *purpose, struct error *error)
{
    if (!parent)
        parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char *pattern = xasprintf("%s/bsguard-%s-XXXXXX", parent, purpose);
    char *folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!folder)
        error_set(error, "cannot make a folder in %s: %s", parent, strerror(errno));
    free(pattern);
    return folder;
}

static dev_t tree_device;

/* Only folders tell of a mount point: on an overlay, files have another device than their folder.
 */
static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    if (!place->level)
        tree_device = status->st_dev;
    if (type == FTW_D)
        return status->st_dev == tree_device ? FTW_CONTINUE : FTW_SKIP_SUBTREE;
    unlink(path);
    return FTW_CONTINUE;
}

static int remove_folder(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    rmdir(path);
    return 0;
}

void paths_remove_tree(const char *folder)
{
    nftw(folder, remove_file, 16, FTW_PHYS | FTW_ACTIONRETVAL);
    nftw(folder, remove_folder, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
