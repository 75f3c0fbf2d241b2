#include "common/quota_default.h"

#include "common/sys.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "bsgdeflt"

enum {
    VERSION = 1
};

struct quota_default quota_default_pack(const struct quota *quota)
{
    return (struct quota_default){MAGIC, VERSION, quota->each.millionths, quota->each.bytes,
                                  quota->total_bytes};
}

static int read_file(int folder, const char *path, struct quota *quota, struct error *error)
{
    struct stat parent, status;
    if (sys_fstat(folder, &parent) ||
        sys_statat(folder, QUOTA_DEFAULT_FILE, &status, AT_SYMLINK_NOFOLLOW) ||
        (status.st_uid != 0 && status.st_uid != parent.st_uid))
        return LEDGER_MISSING;
    int fd = sys_openat(folder, QUOTA_DEFAULT_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd < 0)
        return error_set(error, "cannot read %s/" QUOTA_DEFAULT_FILE ": %m", path);
    struct quota_default stored = {0};
    syscall(SYS_pread64, fd, &stored, sizeof stored, 0);
    sys_close(fd);
    *quota = (struct quota){
        {stored.each_bytes, stored.millionths}, stored.total_bytes, status.st_uid + 1, true};
    if (memcmp(stored.magic, MAGIC, sizeof stored.magic) != 0 || stored.version != VERSION ||
        status.st_size != sizeof stored || !quota_is_valid(quota))
        return error_set(error,
                         "%s/" QUOTA_DEFAULT_FILE " is damaged, foreign or of a newer format; move "
                         "it away, and run 'bsguard quota default SIZE' again",
                         path);
    return 0;
}

int quota_default_read(const char *folder, struct quota *quota, struct error *error)
{
    int fd = place_open_folder(folder, false, error);
    if (fd < 0)
        return errno == ENOENT ? LEDGER_MISSING : -1;
    int result = read_file(fd, folder, quota, error);
    sys_close(fd);
    return result;
}

/* A user with no account, as in many containers, is who the environment says. */
bool quota_default_is_for_us(const char *name)
{
    uint64_t number;
    if (span_to_u64(span_of(name), &number) && number == geteuid())
        return true;
    char text[4096];
    struct passwd account, *found = NULL;
    getpwuid_r(geteuid(), &account, text, sizeof text, &found);
    const char *own = found ? found->pw_name : getenv("USER") ?: getenv("LOGNAME");
    return own && strcmp(own, name) == 0;
}

int quota_default_open_group(struct ledger_file *file, const struct place *place,
                             struct error *error)
{
    int result = ledger_open(file, place, LEDGER_EXISTING, NULL, error);
    if (result != LEDGER_MISSING)
        return result;
    struct quota quota;
    struct error cause;
    result = quota_default_read(place->folder, &quota, &cause);
    if (result == -1)
        *error = cause;
    if (result || !quota_default_is_for_us(place->name))
        return result ?: LEDGER_MISSING;
    return ledger_open(file, place, LEDGER_CREATE, &quota, error);
}
