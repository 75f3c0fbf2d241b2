#include "cli/base/alias.h"

#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "common/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The loader splits its lists at the first three, expands $LIB and the like, and has no escape. */
static bool suits_loader(const char *path)
{
    return !strpbrk(path, " :;$");
}

static bool is_open_to_others(const struct stat *status)
{
    return status->st_mode & (S_IWGRP | S_IWOTH);
}

/* Whoever can replace the link can run code in the user's program. So only we and root may be able
 * to rename any folder on the way to it. In a user namespace, root is known only as the owner of /.
 */
static bool is_safe_from_others(const char *real_path)
{
    struct stat root, status;
    char *path = xstrdup(real_path);
    bool safe = stat("/", &root) == 0;
    for (; safe && *path; *strrchr(path, '/') = '\0')
        safe = lstat(path, &status) == 0 &&
               (status.st_uid == geteuid() || status.st_uid == root.st_uid || !status.st_uid) &&
               (!is_open_to_others(&status) || status.st_mode & S_ISVTX);
    free(path);
    return safe;
}

/* Others may read it, so that a program which changes its user stays guarded. */
static bool make_own_folder(const char *path)
{
    struct stat status;
    if (mkdir(path, 0755) == 0)
        chmod(path, 0755); /* whatever the umask is */
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !is_open_to_others(&status);
}

static bool make_link(const char *target, const char *folder, const char *name)
{
    char found[PATH_MAX] = "", *link = xasprintf("%s/%s", folder, name);
    bool made = symlink(target, link) == 0 ||
                (readlink(link, found, sizeof found - 1) > 0 && strcmp(found, target) == 0);
    /* Cleaners of temporary folders go by age. */
    utimensat(AT_FDCWD, link, NULL, AT_SYMLINK_NOFOLLOW);
    free(link);
    return made;
}

static char *make_under(const char *parent, const char *target, const char *const *names)
{
    char real[PATH_MAX];
    if (!parent || *parent != '/' || !realpath(parent, real) || !suits_loader(real) ||
        !is_safe_from_others(real))
        return NULL;
    char *ours = xasprintf("%s/bsguard-links-%u", real, geteuid());
    char *folder = xasprintf("%s/%016" PRIx64, ours, text_hash(target));
    bool made = make_own_folder(ours) && make_own_folder(folder);
    for (; made && *names; names++)
        made = make_link(target, folder, *names);
    free(ours);
    if (made)
        return folder;
    free(folder);
    return NULL;
}

/* Under sudo, HOME can be another user's, and nothing is made there. */
static char *cache_in_home(void)
{
    const char *home = getenv("HOME");
    struct stat status;
    if (!home || *home != '/' || stat(home, &status) || status.st_uid != geteuid())
        return NULL;
    char *cache = xasprintf("%s/.cache", home);
    mkdir(cache, 0700);
    return cache;
}

/* The home folder comes first, because a cluster's other nodes see it and nothing empties it. */
char *alias_folder(const char *target, const char *const *names, struct error *error)
{
    char *folder = make_under(getenv("XDG_CACHE_HOME"), target, names);
    char *cache = folder ? NULL : cache_in_home();
    const char *parents[] = {cache, "/var/tmp", "/tmp", getenv("TMPDIR"), "/dev/shm"};
    for (size_t i = 0; !folder && i < sizeof parents / sizeof *parents; i++)
        folder = make_under(parents[i], target, names);
    free(cache);
    if (!folder)
        error_set(error,
                  "the loader needs a link to '%s', and there is no safe place for one; set "
                  "XDG_CACHE_HOME to a folder that only you can write to, with no space, colon, "
                  "semicolon or $ in its path",
                  target);
    return folder;
}

char *alias_for_loader(const char *path, struct error *error)
{
    static const char *const names[] = {"bsguard", NULL};
    if (suits_loader(path))
        return xstrdup(path);
    const char *name = strrchr(path, '/');
    if (!suits_loader(name)) {
        error_set(error,
                  "the loader cannot use '%s', whose name has a space, colon, semicolon or $",
                  path);
        return NULL;
    }
    char *above = xasprintf("%.*s", (int)(name - path), path);
    char *folder = alias_folder(above, names, error);
    char *alias = folder ? xasprintf("%s/%s%s", folder, names[0], name) : NULL;
    free(folder);
    free(above);
    return alias;
}

char *alias_startup_site(struct error *error)
{
    char *own = paths_own(OWN_STARTUP, error);
    char *site = own ? alias_for_loader(own, error) : NULL;
    free(own);
    return site;
}
