#include "common/ledger_file.h"

#include "common/ledger_lock.h"
#include "common/sys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define OPEN_PATIENCE_NS (30 * SECOND_NS)
/* O_NONBLOCK, because a planted FIFO must not hang us. */
#define OPEN_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK)

enum {
    TRY_AGAIN = 1
};

static int explain(const struct place *place, const char *action, struct error *error)
{
    if (errno == ELOOP)
        return error_set(error, "%s/%s is a symlink; remove it", place->folder, place->file);
    return error_set(error, "user %u cannot %s %s/%s: %m; mend that, or choose another BSGUARD_DIR",
                     geteuid(), action, place->folder, place->file);
}

static int missing(const struct place *place, struct error *error)
{
    if (place->kind == PLACE_GROUP)
        error_set(error,
                  "there is no group '%s' in %s; make it with 'bsguard quota set NAME SIZE', or "
                  "set BSGUARD_DIR to its folder",
                  place->name, place->folder);
    else
        error_set(error, "there is no job '%s' in %s", place->name, place->folder);
    return LEDGER_MISSING;
}

/* The part of a ledger that says what it is. */
struct preamble {
    char magic[8];
    uint32_t version, kind;
    uint64_t quota_bytes;
};

static int check_format(int fd, const struct place *place, const struct stat *status,
                        struct error *error)
{
    struct preamble start = {0};
    long length = syscall(SYS_pread64, fd, &start, sizeof start, 0);
    const char *folder = place->folder, *name = place->file;
    size_t compared = length < 0 ? 0 : length < 8 ? (size_t)length : 8;
    if (memcmp(start.magic, LEDGER_MAGIC, compared) != 0)
        return error_set(error, "%s/%s is not a bsguard ledger; move it away", folder, name);
    if (length == sizeof start && start.version > LEDGER_VERSION)
        return error_set(error, "%s/%s has the newer format %u, and this bsguard reads %d; upgrade",
                         folder, name, start.version, LEDGER_VERSION);
    if (status->st_size < (off_t)sizeof(struct ledger))
        return error_set(error, "%s/%s is truncated; remove it and make it again", folder, name);
    if (start.version != LEDGER_VERSION || start.kind != place->kind ||
        (place->kind == PLACE_GROUP && !start.quota_bytes))
        return error_set(error, "%s/%s is damaged; remove it and make it again", folder, name);
    return 0;
}

/* The file gets its name only once it is complete and locked. */
static int create(int folder, const struct place *place, uint64_t quota_bytes, int *fd,
                  struct error *error)
{
    char source[64];
    bool nameless = access("/proc/self/fd", F_OK) == 0 &&
                    (*fd = sys_openat(folder, ".", O_RDWR | O_TMPFILE, 0600)) >= 0;
    if (nameless) {
        snprintf(source, sizeof source, "/proc/self/fd/%d", *fd);
    } else {
        snprintf(source, sizeof source, ".new-%d-%lu", getpid(), (unsigned long)sys_now_ns());
        *fd = sys_openat(folder, source, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (*fd < 0)
            return explain(place, "create", error);
    }
    place_set_access(folder, *fd);

    struct preamble start = {LEDGER_MAGIC, LEDGER_VERSION, place->kind, quota_bytes};
    int result = 0;
    if ((errno = sys_allocate(*fd, 0, sizeof(struct ledger))) ||
        syscall(SYS_pwrite64, *fd, &start, sizeof start, 0) != sizeof start ||
        (place->kind == PLACE_GROUP && syscall(SYS_fsync, *fd)) ||
        !ledger_lock_try(*fd, LEDGER_LOCK_OPEN, F_RDLCK) ||
        linkat(folder, source, folder, place->file, nameless ? AT_SYMLINK_FOLLOW : 0))
        result = errno == EEXIST ? TRY_AGAIN : explain(place, "create", error);
    if (!nameless)
        unlinkat(folder, source, 0);
    return result;
}

static bool is_named(int folder, const struct place *place, int fd)
{
    struct stat named, open;
    return sys_statat(folder, place->file, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           sys_fstat(fd, &open) == 0 && named.st_ino == open.st_ino && named.st_dev == open.st_dev;
}

/* Returns 0 once the file is gone, TRY_AGAIN if it is in use, and -1 with errno set. */
static int unlink_if_unused(int folder, const struct place *place, int fd)
{
    if (!ledger_lock_try(fd, LEDGER_LOCK_OPEN, F_WRLCK))
        return TRY_AGAIN;
    return is_named(folder, place, fd) ? unlinkat(folder, place->file, 0) : 0;
}

static int lock_existing(int folder, const struct place *place, int fd, struct error *error)
{
    struct stat status;
    if (sys_fstat(fd, &status))
        return explain(place, "read", error);
    if (place_check_file(place, &status, error) || check_format(fd, place, &status, error))
        return -1;
    if (place->kind == PLACE_JOB && unlink_if_unused(folder, place, fd) == 0)
        return TRY_AGAIN;
    if (!ledger_lock_try(fd, LEDGER_LOCK_OPEN, F_RDLCK))
        return errno == EAGAIN || errno == EACCES ? TRY_AGAIN : explain(place, "lock", error);
    return is_named(folder, place, fd) ? 0 : TRY_AGAIN;
}

/* The data is mapped through a second description, so that the lock can be dropped without it. */
static int map_locked(struct ledger_file *file, int locked, struct error *error)
{
    struct stat status;
    sys_fstat(locked, &status);
    file->device = status.st_dev;
    file->inode = status.st_ino;
    int fd = ledger_reopen(file);
    void *data = fd < 0
                     ? MAP_FAILED
                     : mmap(NULL, sizeof *file->ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int result = 0;
    if (data == MAP_FAILED || !(file->open_lock = ledger_lock_keep(locked)))
        result = explain(&file->place, "map", error);
    if (data != MAP_FAILED)
        file->ledger = data;
    sys_close(fd);
    return result;
}

static int open_once(struct ledger_file *file, int folder, enum ledger_opening opening,
                     uint64_t quota_bytes, struct error *error)
{
    const struct place *place = &file->place;
    lock_take(&ledger_fork_lock);
    int result, fd = sys_openat(folder, place->file, OPEN_FLAGS, 0);
    if (fd >= 0)
        result = lock_existing(folder, place, fd, error);
    else if (errno != ENOENT)
        result = explain(place, "open", error);
    else if (opening == LEDGER_CREATE)
        result = create(folder, place, quota_bytes, &fd, error);
    else
        result = missing(place, error);
    if (result == 0)
        result = map_locked(file, fd, error);
    sys_close(fd);
    lock_give(&ledger_fork_lock);
    return result;
}

int ledger_open(struct ledger_file *file, const struct place *place, enum ledger_opening opening,
                uint64_t quota_bytes, struct error *error)
{
    *file = (struct ledger_file){.place = *place, .slot = -1};
    int folder = place_open_folder(place->folder, opening == LEDGER_CREATE, error);
    if (folder < 0)
        return errno == ENOENT && opening == LEDGER_EXISTING ? missing(place, error) : -1;

    uint64_t deadline_ns = sys_now_ns() + OPEN_PATIENCE_NS;
    int result;
    for (int tries = 0; (result = open_once(file, folder, opening, quota_bytes, error)) > 0;
         tries++) {
        if (sys_now_ns() > deadline_ns) {
            result = error_set(error, "%s/%s stays locked by a stopped process; continue or end it",
                               place->folder, place->file);
            break;
        }
        if (tries > 2)
            sys_sleep(MS_NS);
    }
    sys_close(folder);
    if (result)
        ledger_close(file);
    return result;
}

int ledger_open_private(struct ledger_file *file, struct error *error)
{
    *file = (struct ledger_file){.slot = -1};
    void *data = mmap(NULL, sizeof *file->ledger, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED)
        return error_set(error, "cannot map memory for the ledger: %m");
    madvise(data, sizeof *file->ledger, MADV_NOHUGEPAGE); /* only a few pages are ever touched */
    file->ledger = data;
    return 0;
}

int ledger_reopen(const struct ledger_file *file)
{
    char path[sizeof file->place.folder + sizeof file->place.file];
    snprintf(path, sizeof path, "%s/%s", file->place.folder, file->place.file);
    int fd = sys_openat(AT_FDCWD, path, OPEN_FLAGS, 0);
    struct stat status;
    if (fd < 0 || (sys_fstat(fd, &status) == 0 && status.st_ino == file->inode &&
                   status.st_dev == file->device))
        return fd;
    sys_close(fd);
    errno = ESTALE;
    return -1;
}

void ledger_leave(struct ledger_file *file)
{
    if (!file->open_lock)
        return;
    ledger_lock_drop(file->open_lock);
    file->open_lock = NULL;
    struct error ignored;
    if (file->place.kind == PLACE_JOB)
        ledger_remove(&file->place, &ignored);
}

void ledger_close(struct ledger_file *file)
{
    ledger_lock_drop(file->slot_lock);
    ledger_leave(file);
    if (file->ledger)
        munmap(file->ledger, sizeof *file->ledger);
    *file = (struct ledger_file){.slot = -1};
}

int ledger_remove(const struct place *place, struct error *error)
{
    int folder = place_open_folder(place->folder, false, error);
    if (folder < 0)
        return errno == ENOENT ? missing(place, error) : -1;
    lock_take(&ledger_fork_lock);
    int result, fd = sys_openat(folder, place->file, OPEN_FLAGS, 0);
    if (fd < 0)
        result = errno == ENOENT ? missing(place, error) : explain(place, "open", error);
    else if ((result = unlink_if_unused(folder, place, fd)) == TRY_AGAIN)
        result = error_set(error, "%s '%s' is in use; wait for its processes to end",
                           place_kind_name(place->kind), place->name);
    else if (result)
        explain(place, "remove", error);
    sys_close(fd);
    lock_give(&ledger_fork_lock);
    sys_close(folder);
    return result;
}
