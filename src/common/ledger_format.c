#include "common/ledger_format.h"

#include "common/size.h"
#include "common/sys.h"

#include <errno.h>
#include <string.h>

static bool is_consistent(const struct ledger_head *start, enum place_kind kind)
{
    struct quota quota = quota_read(start);
    if (!start->version || start->kind != kind)
        return false;
    /* Both a zeroed and an all-ones quota would otherwise mean "no limit". */
    return kind == PLACE_GROUP ? start->quota_bytes && quota_is_valid(&quota)
                               : !amount_is_set(quota.each) && !quota.total_bytes;
}

enum ledger_format ledger_format_check(int fd, const struct place *place, struct error *error)
{
    const char *folder = place->folder, *name = place->file;
    struct stat status;
    sys_fstat(fd, &status);
    if (place_check_file(place, &status, error))
        return FORMAT_UNKNOWN;

    struct ledger_head start = {0};
    long length = syscall(SYS_pread64, fd, &start, sizeof start, 0);
    if (length < 0) {
        error_set(error, "cannot read %s/%s: %m", folder, name);
        return FORMAT_UNKNOWN;
    }
    if (memcmp(start.magic, LEDGER_MAGIC, length < 8 ? (size_t)length : 8) != 0) {
        error_set(error, "%s/%s is not a bsguard ledger; move it away", folder, name);
        return FORMAT_UNKNOWN;
    }
    if (start.version > LEDGER_VERSION) {
        error_set(error, "%s/%s has the newer format %u, and this bsguard reads %d; upgrade",
                  folder, name, start.version, LEDGER_VERSION);
        return FORMAT_UNKNOWN;
    }
    if (status.st_size == sizeof(struct ledger) && is_consistent(&start, place->kind))
        return FORMAT_SOUND;
    error_set(error, "%s/%s is %s; remove it and make it again", folder, name,
              status.st_size < (off_t)sizeof(struct ledger) ? "truncated" : "damaged");
    return FORMAT_BROKEN;
}

bool ledger_format_write(int fd, enum place_kind kind, const struct quota *quota)
{
    struct ledger_head start = {
        .magic = LEDGER_MAGIC, .version = LEDGER_PLAIN_VERSION, .kind = kind};
    if (kind == PLACE_GROUP)
        quota_write(&start, quota);
    errno = sys_allocate(fd, 0, sizeof(struct ledger));
    return !errno && syscall(SYS_pwrite64, fd, &start, sizeof start, 0) == sizeof start &&
           (kind != PLACE_GROUP || syscall(SYS_fsync, fd) == 0);
}
