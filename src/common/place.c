#include "common/place.h"

#include "common/sys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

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

int place_folder(enum place_kind kind, struct span chosen, char folder[PLACE_FOLDER_MAX],
                 struct error *error)
{
    if (!chosen.length) {
        /* Groups must outlive logouts and reboots, which empty /dev/shm. */
        snprintf(folder, PLACE_FOLDER_MAX, "%s/bsguard-%u",
                 kind == PLACE_GROUP ? "/var/tmp" : "/dev/shm", geteuid());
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
    if (place_check_name(name, error) || place_folder(kind, folder, place->folder, error))
        return -1;
    place->kind = kind;
    memcpy(place->name, name.start, name.length);
    size_t length = (size_t)snprintf(place->file, sizeof place->file, "%s-", place_kind_name(kind));
    place_escape(name, place->file + length, sizeof place->file - length);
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

bool place_equals(const struct place *a, const struct place *b)
{
    return strcmp(a->file, b->file) == 0 && strcmp(a->folder, b->folder) == 0;
}

/* Whether the owner is us or root, or gave these rights to one of our groups and not to all. */
static bool is_trusted(const struct stat *status, mode_t group_rights)
{
    if (status->st_uid == geteuid() || status->st_uid == 0)
        return true;
    return (status->st_mode & group_rights) == group_rights && !(status->st_mode & S_IWOTH) &&
           (status->st_gid == getegid() || group_member(status->st_gid));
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

    /* Anyone can make a folder with our default name, so that one is never a shared one. */
    char jobs[PLACE_FOLDER_MAX], groups[PLACE_FOLDER_MAX];
    place_folder(PLACE_JOB, span_of(""), jobs, error);
    place_folder(PLACE_GROUP, span_of(""), groups, error);
    bool must_be_ours = strcmp(folder, jobs) == 0 || strcmp(folder, groups) == 0;
    if (must_be_ours ? status.st_uid == geteuid() : is_trusted(&status, S_IRWXG))
        return fd;
    sys_close(fd);
    error_set(error,
              "the folder %s is owned by user %u, with no permission meant for user %u; set "
              "BSGUARD_DIR to your own folder, or to one with mode 2770 for a group you are in",
              folder, status.st_uid, geteuid());
    errno = EPERM;
    return -1;
}

/* Root may read what the users of a closed folder share there, as a node's monitoring does. */
static bool is_shared_with_root(const struct place *place, const struct stat *file)
{
    struct stat folder;
    return geteuid() == 0 && sys_statat(AT_FDCWD, place->folder, &folder, 0) == 0 &&
           !(folder.st_mode & S_IWOTH) && file->st_gid == folder.st_gid &&
           (file->st_mode & (S_IWGRP | S_IWOTH)) == S_IWGRP;
}

int place_check_file(const struct place *place, const struct stat *file, struct error *error)
{
    if (!S_ISREG(file->st_mode))
        return error_set(error, "%s/%s is not a plain file; remove it", place->folder, place->file);
    if (!is_trusted(file, S_IRGRP | S_IWGRP) && !is_shared_with_root(place, file))
        return error_set(error,
                         "%s/%s is owned by user %u, with no permission meant for user %u; its "
                         "owner can share it with mode 660 and a group that you are in",
                         place->folder, place->file, file->st_uid, geteuid());
    return 0;
}

void place_set_access(int folder_fd, int file_fd)
{
    struct stat folder;
    bool shared = sys_fstat(folder_fd, &folder) == 0 &&
                  (folder.st_mode & (S_ISGID | S_IWGRP | S_IWOTH)) == (S_ISGID | S_IWGRP);
    fchmod(file_fd, shared ? 0660 : 0600); /* whatever the host's umask is */
}
