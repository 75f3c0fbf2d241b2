#include "cli/commands/quota/access.h"

#include "cli/job/snapshot.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <string.h>
#include <unistd.h>

/* Setgid, so that each member's job ledgers belong to the Unix group too. */
#define SHARED_FOLDER_MODE (S_ISGID | S_IRWXU | S_IRWXG)
#define SHARED_FILE_MODE (S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP)

int access_find_group(const char *text, gid_t *gid, struct error *error)
{
    const struct group *group = getgrnam(text);
    uint64_t number = group ? group->gr_gid : 0;
    if (!group && !(span_to_u64(span_of(text), &number) && number < UINT32_MAX))
        return error_set(error, "there is no Unix group '%.80s'; 'id' lists yours", text);
    *gid = (gid_t)number;
    if (geteuid() != 0 && *gid != getegid() && !group_member(*gid))
        return error_set(error, "you are not in the Unix group '%.80s'; 'id' lists yours", text);
    return 0;
}

static bool is_empty(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    int count = 0;
    while (count <= 2 && readdir(listing))
        count++;
    closedir(listing);
    return count <= 2; /* "." and ".." */
}

static bool is_open_to(const struct stat *folder, gid_t gid)
{
    return (folder->st_gid == gid && (folder->st_mode & S_IRWXG) == S_IRWXG) ||
           (folder->st_uid == 0 && (folder->st_mode & S_IRWXO) == S_IRWXO);
}

int access_share_folder(const char *folder, gid_t gid, struct error *error)
{
    int fd = place_open_folder(folder, true, error);
    if (fd < 0)
        return -1;
    struct stat status;
    int result = 0;
    if (fstat(fd, &status) == 0 && is_open_to(&status, gid))
        result = 0;
    else if (!is_empty(folder))
        result = error_set(error,
                           "the folder %s holds other files and is closed to the Unix group %s; "
                           "choose a new folder, or open this one with chgrp and chmod 2770",
                           folder, snapshot_group_name(gid));
    else if (fchown(fd, (uid_t)-1, gid) || fchmod(fd, SHARED_FOLDER_MODE))
        result = error_set(error, "cannot share the folder %s: %s", folder, strerror(errno));
    close(fd);
    return result;
}

int access_share_file(const struct ledger_file *file, gid_t gid, struct error *error)
{
    int fd = ledger_reopen(file), result = 0;
    struct stat status;
    bool shared = fd >= 0 && fstat(fd, &status) == 0 && status.st_gid == gid &&
                  (status.st_mode & ACCESSPERMS) == SHARED_FILE_MODE;
    if (!shared && (fd < 0 || fchown(fd, (uid_t)-1, gid) || fchmod(fd, SHARED_FILE_MODE)))
        result = error_set(error, "cannot share %s/%s: %s", file->place.folder, file->place.file,
                           strerror(errno));
    if (fd >= 0)
        close(fd);
    return result;
}
