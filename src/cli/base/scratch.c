#include "cli/base/scratch.h"

#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "common/sys.h"
#include "common/writes_layout.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#define OWNER_FORMAT "%s/.scratch"
/* The same list as libbsguard-writes.so keeps. An inode of zero is any. */
#define ADOPTED_FORMAT "%s/" WRITES_UNFINISHED

static struct lock {
    char *folder;
    int fd;
} * locks;
static size_t count, capacity;

/* Where a file system is shared, its locks may not be. A container's name changes, and a machine's
 * boot, so either will do. */
static struct machine {
    char boot[40], name[HOST_NAME_MAX + 1];
} own_machine(void)
{
    struct machine machine = {"", ""};
    sys_read_text("/proc/sys/kernel/random/boot_id", machine.boot, sizeof machine.boot);
    gethostname(machine.name, sizeof machine.name - 1);
    return machine;
}

static int open_owner_file(const char *folder, int flags)
{
    char *path = xasprintf(OWNER_FORMAT, folder);
    int fd = sys_openat(AT_FDCWD, path, flags | O_NOFOLLOW | O_NONBLOCK, 0600);
    free(path);
    return fd;
}

char *scratch_make(const char *parent, const char *purpose, struct error *error)
{
    char *folder = paths_make_folder(parent, purpose, error);
    int fd = folder ? open_owner_file(folder, O_WRONLY | O_CREAT) : -1;
    struct machine machine = own_machine();
    /* With no lock it stays empty, and nobody takes the folder for a dead command's. */
    if (fd < 0 || flock(fd, LOCK_EX) || write(fd, &machine, sizeof machine) < 0) {
        sys_close(fd);
        return folder;
    }
    locks = xgrow(locks, count, &capacity, sizeof *locks);
    locks[count++] = (struct lock){xstrdup(folder), fd};
    return folder;
}

void scratch_adopt(const char *folder, const char *path)
{
    static unsigned number;
    char *list = xasprintf(ADOPTED_FORMAT, folder), *link = xasprintf("%s/%u-0", list, number++);
    mkdir(list, 0700);
    if (symlink(path, link))
        rmdir(list);
    free(link);
    free(list);
}

void scratch_remove_adopted(const char *folder)
{
    char *path = xasprintf(ADOPTED_FORMAT, folder);
    DIR *list = opendir(path);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        char target[PATH_MAX] = "";
        const char *dash = strchr(entry->d_name, '-');
        struct stat status;
        if (!dash || readlinkat(dirfd(list), entry->d_name, target, sizeof target - 1) < 0 ||
            lstat(target, &status))
            continue;
        ino_t inode = strtoull(dash + 1, NULL, 10);
        if (!inode &&
            strncmp(basename(target), PATHS_FOLDER_PREFIX, strlen(PATHS_FOLDER_PREFIX)) == 0)
            scratch_remove(target);
        else if (!inode || inode == status.st_ino)
            paths_remove_tree(target);
    }
    if (list)
        closedir(list);
    free(path);
}

static void unlock(const char *folder)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(locks[i].folder, folder) != 0)
            continue;
        close(locks[i].fd);
        free(locks[i].folder);
        locks[i] = locks[--count];
    }
}

/* The owner's file goes last, so that a kill half-way leaves the rest to the next command. */
void scratch_remove(const char *folder)
{
    if (!folder)
        return;
    scratch_remove_adopted(folder);
    DIR *list = opendir(folder);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        char *path = xasprintf("%s/%s", folder, entry->d_name);
        if (*entry->d_name != '.')
            paths_remove_tree(path);
        free(path);
    }
    if (list)
        closedir(list);
    unlock(folder); /* NFS keeps a file that is open */
    paths_remove_tree(folder);
}

void scratch_keep(const char *folder)
{
    char *path = xasprintf(OWNER_FORMAT, folder);
    unlink(path);
    free(path);
    unlock(folder);
}

static bool names(const char *pid, const char *name)
{
    char *path = xasprintf("/proc/%s/environ", pid), *entry = NULL;
    FILE *file = fopen(path, "re");
    bool found = false;
    for (size_t size = 0; file && !found && getdelim(&entry, &size, '\0', file) > 0;)
        found = strstr(entry, name);
    if (file)
        fclose(file);
    free(entry);
    free(path);
    return found;
}

bool scratch_is_in_use(const char *folder)
{
    bool found = false;
    DIR *list = opendir("/proc");
    for (const struct dirent *entry; list && !found && (entry = readdir(list));)
        found = *entry->d_name >= '1' && *entry->d_name <= '9' &&
                names(entry->d_name, basename(folder));
    if (list)
        closedir(list);
    return found;
}

static bool remove_if_left(const char *folder)
{
    struct stat status;
    if (lstat(folder, &status) ||
        status.st_mode != (S_IFDIR | (status.st_mode & (S_ISGID | S_IRWXU))) ||
        status.st_uid != geteuid())
        return false;
    struct machine own = own_machine(), then = {"", ""};
    int fd = open_owner_file(folder, O_RDWR);
    bool is_left = fd >= 0 && read(fd, &then, sizeof then) == sizeof then &&
                   ((*own.boot && !strncmp(own.boot, then.boot, sizeof own.boot)) ||
                    !strncmp(own.name, then.name, sizeof own.name)) &&
                   !flock(fd, LOCK_EX | LOCK_NB) && !scratch_is_in_use(folder);
    if (is_left)
        scratch_remove(folder);
    sys_close(fd);
    return is_left;
}

unsigned scratch_sweep(const char *parent)
{
    unsigned removed = 0;
    parent = parent ?: paths_temporary();
    DIR *list = opendir(parent);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        if (strncmp(entry->d_name, PATHS_FOLDER_PREFIX, strlen(PATHS_FOLDER_PREFIX)) != 0)
            continue;
        char *folder = xasprintf("%s/%s", parent, entry->d_name);
        removed += remove_if_left(folder);
        free(folder);
    }
    if (list)
        closedir(list);
    return removed;
}
