#include "common/ledger_file.h"

#include "common/ledger_format.h"
#include "common/ledger_lock.h"
#include "common/sys.h"

#include <errno.h>
#include <stdio.h>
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
    if (errno == EACCES)
        return error_set(error,
                         "user %u cannot %s %s/%s: %m; its owner can share it with 'bsguard quota "
                         "set --share', or you can choose another BSGUARD_DIR",
                         geteuid(), action, place->folder, place->file);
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

static int in_use(const struct place *place, struct error *error)
{
    error_set(error, "%s '%s' is in use; wait for its processes to end",
              place_kind_name(place->kind), place->name);
    return LEDGER_IN_USE;
}

/* A file that has a name is renamed if it can be: gVisor's overlay keeps no lock across a link. */
static int give_name(int folder, const char *source, bool nameless, const char *name)
{
    if (nameless)
        return linkat(folder, source, folder, name, AT_SYMLINK_FOLLOW);
    if (syscall(SYS_renameat2, folder, source, folder, name, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EEXIST ? -1 : linkat(folder, source, folder, name, 0);
}

/* The file gets its name only once it is complete and locked. */
static int create(int folder, const struct place *place, const struct quota *quota, int *fd,
                  struct error *error)
{
    char source[64];
    bool nameless = access("/proc/thread-self/fd", F_OK) == 0 &&
                    (*fd = sys_openat(folder, ".", O_RDWR | O_TMPFILE, 0600)) >= 0;
    if (nameless) {
        snprintf(source, sizeof source, "/proc/thread-self/fd/%d", *fd);
    } else {
        snprintf(source, sizeof source, ".new-%d-%lu", getpid(), (unsigned long)sys_now_ns());
        *fd = sys_openat(folder, source, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (*fd < 0)
            return explain(place, "create", error);
    }
    place_set_access(folder, *fd);

    int result = 0;
    if (!ledger_format_write(*fd, place->kind, quota) ||
        !ledger_lock_try(*fd, LEDGER_LOCK_OPEN, F_RDLCK) ||
        give_name(folder, source, nameless, place->file))
        result = errno == EEXIST ? TRY_AGAIN : explain(place, "create", error);
    if (!nameless)
        unlinkat(folder, source, 0);
    if (result == 0 && place->kind == PLACE_GROUP)
        syscall(SYS_fsync, folder);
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
    if (ledger_format_check(fd, place, error) != FORMAT_SOUND)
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
    if (!(status.st_mode & PLACE_LASTING)) /* a copy has lost it, and only its owner can set it */
        fchmod(locked, (status.st_mode & ACCESSPERMS) | PLACE_LASTING);
    /* A copied or restored ledger can have holes, which on a full disk would be SIGBUS later. */
    if (status.st_blocks * 512 < status.st_size &&
        (errno = sys_allocate(locked, 0, sizeof *file->ledger)))
        return explain(&file->place, "allocate", error);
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

struct open_folder {
    int fd;
    const char *path;
};

/* Never takes the shared lock, which would keep a job's last member from removing its file. */
static void sweep_file(const char *name, void *context)
{
    const struct open_folder *folder = context;
    struct place place;
    struct error ignored;
    if (!place_from_file(&place, span_of(folder->path), span_of(name)) || place.kind != PLACE_JOB)
        return;
    lock_take(&ledger_fork_lock);
    int fd = sys_openat(folder->fd, place.file, OPEN_FLAGS, 0);
    if (fd >= 0 && !ledger_lock_is_held(fd, LEDGER_LOCK_OPEN) &&
        ledger_format_check(fd, &place, &ignored) == FORMAT_SOUND)
        unlink_if_unused(folder->fd, &place, fd);
    sys_close(fd);
    lock_give(&ledger_fork_lock);
}

/* A job whose last process was killed cannot remove its ledger, so the next to start or end does.
 */
static void sweep(int folder, const char *path)
{
    sys_each_name(folder, sweep_file, &(struct open_folder){folder, path});
}

static int open_once(struct ledger_file *file, int folder, enum ledger_opening opening,
                     const struct quota *quota, struct error *error)
{
    const struct place *place = &file->place;
    lock_take(&ledger_fork_lock);
    int result, fd = sys_openat(folder, place->file, OPEN_FLAGS, 0);
    if (fd >= 0)
        result = lock_existing(folder, place, fd, error);
    else if (errno != ENOENT)
        result = explain(place, "open", error);
    else if (opening == LEDGER_CREATE)
        result = create(folder, place, quota, &fd, error);
    else
        result = missing(place, error);
    if (result == 0)
        result = map_locked(file, fd, error);
    sys_close(fd);
    lock_give(&ledger_fork_lock);
    return result;
}

int ledger_open(struct ledger_file *file, const struct place *place, enum ledger_opening opening,
                const struct quota *quota, struct error *error)
{
    *file = (struct ledger_file){.place = *place, .slot = -1};
    int folder = place_open_folder(place->folder, opening == LEDGER_CREATE, error);
    if (folder < 0)
        return errno == ENOENT && opening == LEDGER_EXISTING ? missing(place, error) : -1;

    struct stat ignored;
    if (place->kind == PLACE_JOB && opening == LEDGER_CREATE &&
        sys_statat(folder, place->file, &ignored, AT_SYMLINK_NOFOLLOW))
        sweep(folder, place->folder);

    uint64_t deadline_ns = sys_now_ns() + OPEN_PATIENCE_NS;
    int result;
    for (int tries = 0; (result = open_once(file, folder, opening, quota, error)) > 0; tries++) {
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

static bool is_of(const struct ledger_file *file, int fd)
{
    struct stat status;
    return sys_fstat(fd, &status) == 0 && status.st_ino == file->inode &&
           status.st_dev == file->device;
}

int ledger_reopen(const struct ledger_file *file)
{
    int fd = sys_openat(AT_FDCWD, place_path(&file->place).text, OPEN_FLAGS, 0);
    if (fd < 0 || is_of(file, fd))
        return fd;
    sys_close(fd);
    errno = ESTALE;
    return -1;
}

int ledger_kept_descriptor(const struct ledger_file *file)
{
    return file->kept_fd > 0 && is_of(file, file->kept_fd) ? file->kept_fd : -1;
}

void ledger_keep_descriptor(struct ledger_file *file)
{
    lock_take(&ledger_fork_lock);
    if (ledger_kept_descriptor(file) < 0)
        file->kept_fd = ledger_reopen(file);
    lock_give(&ledger_fork_lock);
}

void ledger_leave(struct ledger_file *file)
{
    if (!file->open_lock)
        return;
    ledger_lock_drop(file->open_lock);
    file->open_lock = NULL;
    struct error ignored;
    if (file->place.kind != PLACE_JOB || ledger_remove(&file->place, &ignored))
        return;
    int folder = place_open_folder(file->place.folder, false, &ignored);
    if (folder >= 0)
        sweep(folder, file->place.folder);
    sys_close(folder);
}

void ledger_close(struct ledger_file *file)
{
    sys_close(ledger_kept_descriptor(file));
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
    else if (ledger_format_check(fd, place, error) == FORMAT_UNKNOWN)
        result = -1;
    else if ((result = unlink_if_unused(folder, place, fd)) == TRY_AGAIN)
        result = in_use(place, error);
    else if (result)
        explain(place, "remove", error);
    sys_close(fd);
    lock_give(&ledger_fork_lock);
    sys_close(folder);
    return result;
}
