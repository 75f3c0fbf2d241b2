#include "writes/view/deferred.h"

#include "writes/base/raw.h"
#include "writes/base/reader.h"
#include "writes/view/copy.h"

#include <unistd.h>

enum {
    ALWAYS_EAGER_BYTES = 4096,
    LARGEST_EAGER_BYTES = 1 << 20,
    ALL_EAGER_BYTES = 16 << 20,
    KEPT_FLAGS = O_APPEND | O_NONBLOCK | O_DIRECT,
};

_Atomic uint64_t deferred_known_copies;
void (*deferred_move_mappings)(void);

bool deferred_suits(const struct entry *entry, int flags)
{
    uint64_t bytes = (uint64_t)entry->status.st_size;
    /* Direct writes are asynchronous as a rule, and those pass no hook. */
    if (flags & O_TRUNC || (flags & O_DIRECT && (flags & O_ACCMODE) == O_WRONLY) ||
        bytes <= ALWAYS_EAGER_BYTES)
        return false;
    return bytes > LARGEST_EAGER_BYTES ||
           atomic_fetch_add(&layer.state->eager_bytes, bytes) > ALL_EAGER_BYTES;
}

long deferred_open(const char *lower, int flags)
{
    return RAW(openat, AT_FDCWD, lower, (flags & (KEPT_FLAGS | O_CLOEXEC)) | DEFERRED_FLAG);
}

bool deferred_is(long fd)
{
    long flags = layer_is_on() ? RAW(fcntl, fd, F_GETFL) : 0;
    return flags > 0 && (flags & (O_ACCMODE | DEFERRED_FLAG)) == DEFERRED_FLAG;
}

long deferred_copy_source(const char *source)
{
    struct stat status;
    struct entry entry;
    long failure = raw_stat(source, &status, 0);
    if (failure)
        return failure;
    lookup_attributes(&status);
    if (!lookup_existing(&entry, AT_FDCWD, source, LOOKUP_FOLLOW | LOOKUP_WRITE) &&
        entry.is_borrowed && !entry.is_magic &&
        layer_inode_key(&entry.status) == layer_inode_key(&status))
        failure = copy_up(&entry, true);
    else
        failure = copy_inode(source, &status, true);
    if (!failure)
        deferred_move_to_copies();
    return failure;
}

long deferred_copy(long fd)
{
    return deferred_copy_source(path_of_fd(fd).text) ?: deferred_is(fd) ? -EBADF : 0;
}

static void move_descriptor(long fd)
{
    struct stat status;
    if (raw_fstat(fd, &status) || !S_ISREG(status.st_mode) ||
        !layer_may_have(MARK_COPY, layer_inode_key(&status)))
        return;
    long flags = RAW(fcntl, fd, F_GETFL);
    if (flags < 0 || flags & (O_ACCMODE | O_PATH))
        return;
    long copy =
        raw_open(layer_mark_path(MARK_COPY, layer_inode_key(&status)).text,
                 (flags & DEFERRED_FLAG ? O_RDWR : O_RDONLY) | (int)(flags & KEPT_FLAGS), 0);
    if (copy < 0)
        return;
    RAW(lseek, copy, RAW(lseek, fd, 0, SEEK_CUR), SEEK_SET);
    RAW(dup3, copy, fd, RAW(fcntl, fd, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0);
    raw_close(copy);
}

/* Two threads must not move one descriptor. A holder that a fork left behind does not count, nor
 * does our own thread, which a signal has interrupted. */
static bool take_turn(_Atomic long *holder)
{
    for (long own = RAW(gettid, 0);; RAW(sched_yield, 0)) {
        long other = *holder;
        if (other == own)
            return false;
        if ((!other || RAW(tgkill, RAW(getpid, 0), other, 0) == -ESRCH) &&
            atomic_compare_exchange_strong(holder, &other, own))
            return true;
    }
}

void deferred_move_to_copies(void)
{
    static _Atomic long holder;
    if (!take_turn(&holder))
        return;
    uint64_t copies = layer.state->copies;
    struct reader reader;
    reader_open(&reader, "/proc/self/fd");
    for (const struct dirent64 *entry; (entry = reader_next(&reader));)
        move_descriptor((long)path_take_number(&(const char *){entry->d_name}, 10));
    if (deferred_move_mappings)
        deferred_move_mappings();
    deferred_known_copies = copies;
    holder = 0;
}
