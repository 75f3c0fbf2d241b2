#include "cli/commands/quota/access.h"

#include "cli/base/output.h"
#include "cli/job/snapshot.h"
#include "common/quota_default.h"
#include "common/sys.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

/* Setgid, so that each member's job ledgers belong to the Unix group too. */
#define SHARED_FOLDER_MODE (S_ISGID | S_IRWXU | S_IRWXG)
#define SHARED_FILE_MODE (S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP)

static int find_group(const char *text, gid_t *gid, struct error *error)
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

static int share_folder(const char *folder, gid_t gid, struct error *error)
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

gid_t access_share_folder(const char *folder, const char *unix_group)
{
    if (place_is_private(folder))
        output_die("--share needs --dir, because the default folder is private: "
                   "name one that every member will use as BSGUARD_DIR");
    gid_t gid = 0;
    struct error error;
    output_check(find_group(unix_group, &gid, &error) || share_folder(folder, gid, &error), &error);
    return gid;
}

bool access_is_closed(const char *folder)
{
    struct stat status;
    return stat(folder, &status) || !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Only its own group's members can make a folder setgid. */
void access_open_folder_to_all(const char *folder)
{
    struct error error;
    int fd = place_open_folder(folder, true, &error);
    output_check(fd < 0, &error);
    if (!place_is_private(folder) && access_is_closed(folder) && is_empty(folder) &&
        (fchown(fd, (uid_t)-1, getegid()) || fchmod(fd, PLACE_EVERYONES)))
        output_die("cannot share the folder %s: %s", folder, strerror(errno));
    close(fd);
}

bool access_find_user(const char *name, uid_t *user)
{
    const struct passwd *account = getpwnam(name);
    uint64_t number = account ? account->pw_uid : 0;
    if (!account && !(span_to_u64(span_of(name), &number) && number < UINT32_MAX))
        return quota_default_is_for_us(name);
    *user = (uid_t)number;
    return true;
}

int access_give_file(const struct ledger_file *file, uid_t user, struct error *error)
{
    int fd = ledger_reopen(file), result = 0;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) ||
        (!(status.st_mode & S_IWGRP) && status.st_uid != user && fchown(fd, user, (gid_t)-1)))
        result =
            error_set(error, "cannot give %s/%s to its user: %s; share the folder with --share",
                      file->place.folder, file->place.file, strerror(errno));
    sys_close(fd);
    return result;
}

int access_share_file(const struct ledger_file *file, gid_t gid, struct error *error)
{
    int fd = ledger_reopen(file), result = 0;
    struct stat status;
    bool shared = fd >= 0 && fstat(fd, &status) == 0 && status.st_gid == gid &&
                  (status.st_mode & ACCESSPERMS) == SHARED_FILE_MODE;
    if (!shared &&
        (fd < 0 || fchown(fd, (uid_t)-1, gid) || fchmod(fd, SHARED_FILE_MODE | PLACE_LASTING)))
        result = error_set(error, "cannot share %s/%s: %s", file->place.folder, file->place.file,
                           strerror(errno));
    if (fd >= 0)
        close(fd);
    return result;
}
