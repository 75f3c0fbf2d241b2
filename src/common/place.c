#include "common/place.h"

#include "common/ledger_lock.h"
#include "common/size.h"
#include "common/sys.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

#define ROOM_FOR_JOBS_BYTES (64 * MIB)

bool place_serves_root;

const char *place_kind_name(enum place_kind kind)
{
    return kind == PLACE_GROUP ? "group" : "job";
}

bool place_escape(struct span text, char *out, size_t size)
{
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char c = (unsigned char)text.start[i];
        bool plain = (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '.' ||
                     c == '_' || c == '-';
        if (length + (plain ? 1 : 3) >= size)
            return false;
        length += (size_t)snprintf(out + length, 4, plain ? "%c" : "%%%02X", c);
    }
    out[length] = '\0';
    return true;
}

bool place_unescape(struct span text, char *out, size_t size)
{
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.start[i];
        if (c == '%') {
            int high = i + 2 < text.length ? text_hex_digit(text.start[i + 1]) : -1;
            int low = high < 0 ? -1 : text_hex_digit(text.start[i + 2]);
            if (low < 0)
                return false;
            c = (char)(high * 16 + low);
            i += 2;
        }
        if (!c || length + 1 >= size)
            return false;
        out[length++] = c;
    }
    out[length] = '\0';
    return true;
}

int place_check_name(struct span name, struct error *error)
{
    if (!name.length || name.length > PLACE_NAME_MAX)
        return error_set(error, "a name needs 1 to %d bytes, and this one has %zu", PLACE_NAME_MAX,
                         name.length);
    for (size_t i = 0; i < name.length; i++)
        if ((unsigned char)name.start[i] < ' ' || name.start[i] == 127)
            return error_set(error, "a name cannot hold a control character; remove byte %zu",
                             i + 1);
    return 0;
}

/* Each node would write its own copy of a mapped page over the others'. */
bool place_is_on_network(const char *folder)
{
    static const uint32_t kinds[] = {NFS_SUPER_MAGIC,
                                     0xff534d42 /* CIFS */,
                                     0xfe534d42 /* SMB2 */,
                                     0x00c36400 /* Ceph */,
                                     0x0bd00bd0 /* Lustre */,
                                     0x47504653 /* GPFS */,
                                     0x19830326 /* BeeGFS */};
    struct statfs system;
    if (statfs(folder, &system))
        return false;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

void place_private_folder(const char *parent, char folder[PLACE_FOLDER_MAX])
{
    snprintf(folder, PLACE_FOLDER_MAX, "%s/bsguard-%u", parent, geteuid());
}

bool place_is_private(const char *folder)
{
    char on_disk[PLACE_FOLDER_MAX], in_memory[PLACE_FOLDER_MAX];
    place_private_folder(PLACE_DISK, on_disk);
    place_private_folder(PLACE_MEMORY, in_memory);
    return strcmp(folder, on_disk) == 0 || strcmp(folder, in_memory) == 0;
}

static bool is_in_use_under(const char *parent, const char *file)
{
    char path[2 * PLACE_FOLDER_MAX];
    place_private_folder(parent, path);
    snprintf(path + strlen(path), PLACE_FOLDER_MAX, "/%s", file);
    return ledger_lock_is_in_use(path);
}

/* The disk may fill or be cleared while a job runs, so its members go where it already is. */
static bool job_goes_to_memory(const char *file)
{
    struct statfs disk;
    return !is_in_use_under(PLACE_DISK, file) &&
           (is_in_use_under(PLACE_MEMORY, file) || access(PLACE_DISK, W_OK) ||
            place_is_on_network(PLACE_DISK) || statfs(PLACE_DISK, &disk) ||
            (disk.f_blocks && disk.f_bavail < ROOM_FOR_JOBS_BYTES / (uint64_t)disk.f_bsize));
}

int place_folder(struct span chosen, char folder[PLACE_FOLDER_MAX], struct error *error)
{
    if (!chosen.length) {
        place_private_folder(PLACE_DISK, folder);
        return 0;
    }
    /* With a final slash, O_NOFOLLOW would follow a symlink. */
    while (chosen.length > 1 && chosen.start[chosen.length - 1] == '/')
        chosen.length--;
    size_t length = 0;
    if (chosen.start[0] != '/') {
        if (!getcwd(folder, PLACE_FOLDER_MAX - 1))
            return error_set(error, "cannot tell the current folder (%m); use an absolute path");
        length = strlen(folder);
        folder[length++] = '/';
    }
    if (length + chosen.length >= PLACE_FOLDER_MAX)
        return error_set(error, "the folder's path is longer than %d bytes", PLACE_FOLDER_MAX - 1);
    memcpy(folder + length, chosen.start, chosen.length);
    folder[length + chosen.length] = '\0';
    return 0;
}

int place_init(struct place *place, enum place_kind kind, struct span name, struct span folder,
               struct error *error)
{
    memset(place, 0, sizeof *place);
    if (place_check_name(name, error) || place_folder(folder, place->folder, error))
        return -1;
    place->kind = kind;
    memcpy(place->name, name.start, name.length);
    size_t length = (size_t)snprintf(place->file, sizeof place->file, "%s-", place_kind_name(kind));
    place_escape(name, place->file + length, sizeof place->file - length);
    if (kind == PLACE_JOB && !folder.length && job_goes_to_memory(place->file))
        place_private_folder(PLACE_MEMORY, place->folder);
    return 0;
}

bool place_from_file(struct place *place, struct span folder, struct span file)
{
    struct span escaped = file;
    bool group = span_equals(span_split(&escaped, '-'), "group");
    char name[PLACE_NAME_MAX + 1];
    struct error ignored;
    return escaped.start && place_unescape(escaped, name, sizeof name) &&
           !place_init(place, group ? PLACE_GROUP : PLACE_JOB, span_of(name), folder, &ignored) &&
           span_equals(file, place->file);
}

struct place_path place_path(const struct place *place)
{
    struct place_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", place->folder, place->file);
    return path;
}

bool place_equals(const struct place *a, const struct place *b)
{
    return strcmp(a->file, b->file) == 0 && strcmp(a->folder, b->folder) == 0;
}

/* Whether the owner is us or root, or gave these rights to one of our groups and not to all. Root
 * is in every group. */
static bool is_trusted(const struct stat *status, mode_t group_rights)
{
    if (status->st_uid == geteuid() || status->st_uid == 0)
        return true;
    if (status->st_mode & S_IWOTH)
        return false;
    if ((status->st_mode & group_rights) != group_rights)
        return geteuid() == 0 && place_serves_root;
    return geteuid() == 0 || status->st_gid == getegid() || group_member(status->st_gid);
}

static bool has_mode(const struct stat *status, mode_t bits)
{
    return (status->st_mode & bits) == bits;
}

static int explain_folder(const char *folder, struct error *error)
{
    int cause = errno;
    struct stat status;
    if (sys_statat(AT_FDCWD, folder, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))
        error_set(error, "the folder %s is a symlink; remove it, or set BSGUARD_DIR to a real one",
                  folder);
    else
        error_set(error,
                  "user %u cannot use the folder %s: %s; mend it, or set BSGUARD_DIR to another",
                  geteuid(), folder, strerror(cause));
    errno = cause;
    return -1;
}

int place_open_folder(const char *folder, bool create, struct error *error)
{
    if (create && mkdir(folder, 0700) == 0)
        chmod(folder, 0700); /* whatever the host's umask is */
    else if (create && errno != EEXIST)
        return explain_folder(folder, error);
    int fd = sys_openat(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (fd < 0)
        return explain_folder(folder, error);
    /* gVisor follows a symlink to a folder whatever the flags say. */
    struct stat status, named;
    if (sys_fstat(fd, &status) || sys_statat(AT_FDCWD, folder, &named, AT_SYMLINK_NOFOLLOW) ||
        named.st_ino != status.st_ino || named.st_dev != status.st_dev) {
        sys_close(fd);
        errno = ENOTDIR;
        return explain_folder(folder, error);
    }

    /* Anyone can make a folder with our default name, so that one is never a shared one. In one
     * like /tmp, whoever owns it, each file has to be trusted for itself. */
    if (place_is_private(folder)
            ? status.st_uid == geteuid()
            : is_trusted(&status, S_IRWXG) || has_mode(&status, S_ISVTX | S_IRWXO))
        return fd;
    sys_close(fd);
    error_set(error,
              "the folder %s is owned by user %u, with no permission meant for user %u; set "
              "BSGUARD_DIR to your own folder, or to one with mode 2770 for a group you are in",
              folder, status.st_uid, geteuid());
    errno = EPERM;
    return -1;
}

static bool is_for_everyone(const char *folder)
{
    struct stat status;
    return sys_statat(AT_FDCWD, folder, &status, 0) == 0 && has_mode(&status, PLACE_EVERYONES);
}

int place_check_file(const struct place *place, const struct stat *file, struct error *error)
{
    if (!S_ISREG(file->st_mode))
        return error_set(error, "%s/%s is not a plain file; remove it", place->folder, place->file);
    if (!is_trusted(file, S_IRGRP | S_IWGRP) && !is_for_everyone(place->folder))
        return error_set(error,
                         "%s/%s is owned by user %u, with no permission meant for user %u; its "
                         "owner can share it with mode 660 and a group that you are in",
                         place->folder, place->file, file->st_uid, geteuid());
    return 0;
}

void place_set_access(int folder_fd, int file_fd)
{
    struct stat folder;
    sys_fstat(folder_fd, &folder);
    mode_t mode = 0600;
    if (has_mode(&folder, PLACE_EVERYONES))
        mode = 0666;
    else if ((folder.st_mode & (S_ISGID | S_IWGRP | S_IWOTH)) == (S_ISGID | S_IWGRP))
        mode = 0660;
    fchmod(file_fd, mode | PLACE_LASTING); /* whatever the host's umask is */
}
