#include "writes/entry/syscall.h"

#include "writes/calls/attributes.h"
#include "writes/calls/exec.h"
#include "writes/calls/names.h"
#include "writes/calls/open.h"
#include "writes/calls/rename.h"
#include "writes/calls/status.h"
#include "writes/entry/descriptors.h"
#include "writes/entry/folders.h"
#include "writes/entry/hook.h"
#include "writes/view/unfinished.h"

/* The same on every machine, and newer than the oldest headers that we build with. */
enum {
    CALL_OPENAT2 = 437,
    CALL_FACCESSAT2 = 439,
    CALL_FCHMODAT2 = 452,
};

/* An argument is a whole register, and only its type says how much of that counts. */
union word {
    long whole;
    int number;
    unsigned bits;
    void *pointer;
};

#define HERE AT_FDCWD

/* Callers that are refused openat2 use openat. */
#define CALLS(X)                                                                         \
    X(SYS_openat, open_at(a.number, b.pointer, c.number, d.bits))                        \
    X(CALL_OPENAT2, -ENOSYS)                                                             \
    X(SYS_chdir, open_change_folder(a.pointer))                                          \
    X(SYS_getcwd, open_working_folder(a.pointer, (size_t)b.whole))                       \
    X(SYS_newfstatat, status_at(a.number, b.pointer, c.pointer, d.number))               \
    X(SYS_fstat, status_of(a.number, b.pointer))                                         \
    X(SYS_statx, status_extended(a.number, b.pointer, c.number, d.bits, e.pointer))      \
    X(SYS_faccessat, status_access(a.number, b.pointer, c.number, 0))                    \
    X(CALL_FACCESSAT2, status_access(a.number, b.pointer, c.number, d.number))           \
    X(SYS_readlinkat, status_read_link(a.number, b.pointer, c.pointer, d.bits))          \
    X(SYS_statfs, status_call(call, LOOKUP_FOLLOW, a.pointer, b.whole, 0, 0))            \
    X(SYS_getdents64, folders_read_raw(a.number, b.pointer, c.bits))                     \
    X(SYS_mkdirat, names_make_folder(a.number, b.pointer, c.bits))                       \
    X(SYS_mknodat, names_make_node(a.number, b.pointer, c.bits, d.bits))                 \
    X(SYS_symlinkat, names_make_symlink(a.pointer, b.number, c.pointer))                 \
    X(SYS_linkat, names_link(a.number, b.pointer, c.number, d.pointer, e.number))        \
    X(SYS_unlinkat, names_remove(a.number, b.pointer, c.number))                         \
    X(SYS_renameat, rename_at(a.number, b.pointer, c.number, d.pointer, 0))              \
    X(SYS_renameat2, rename_at(a.number, b.pointer, c.number, d.pointer, e.bits))        \
    X(SYS_fchmod, attributes_set_mode(a.number, NULL, b.bits, 0))                        \
    X(SYS_fchmodat, attributes_set_mode(a.number, b.pointer, c.bits, 0))                 \
    X(CALL_FCHMODAT2, attributes_set_mode(a.number, b.pointer, c.bits, d.number))        \
    X(SYS_fchown, attributes_set_owner(a.number, NULL, b.bits, c.bits, 0))               \
    X(SYS_fchownat, attributes_set_owner(a.number, b.pointer, c.bits, d.bits, e.number)) \
    X(SYS_utimensat, attributes_set_times(a.number, b.pointer, c.pointer, d.number))     \
    X(SYS_truncate, attributes_truncate(a.pointer, b.whole))                             \
    X(SYS_execve, exec_path(a.pointer, b.pointer, c.pointer, exec_in_place))

#ifdef SYS_open
#define OLDER_CALLS(X)                                                           \
    X(SYS_open, open_at(HERE, a.pointer, b.number, c.bits))                      \
    X(SYS_creat, open_at(HERE, a.pointer, O_WRONLY | O_CREAT | O_TRUNC, b.bits)) \
    X(SYS_stat, status_at(HERE, a.pointer, b.pointer, 0))                        \
    X(SYS_lstat, status_at(HERE, a.pointer, b.pointer, AT_SYMLINK_NOFOLLOW))     \
    X(SYS_access, status_access(HERE, a.pointer, b.number, 0))                   \
    X(SYS_readlink, status_read_link(HERE, a.pointer, b.pointer, c.bits))        \
    X(SYS_mkdir, names_make_folder(HERE, a.pointer, b.bits))                     \
    X(SYS_symlink, names_make_symlink(a.pointer, HERE, b.pointer))               \
    X(SYS_link, names_link(HERE, a.pointer, HERE, b.pointer, 0))                 \
    X(SYS_unlink, names_remove(HERE, a.pointer, 0))                              \
    X(SYS_rmdir, names_remove(HERE, a.pointer, AT_REMOVEDIR))                    \
    X(SYS_rename, rename_at(HERE, a.pointer, HERE, b.pointer, 0))                \
    X(SYS_chmod, attributes_set_mode(HERE, a.pointer, b.bits, 0))                \
    X(SYS_chown, attributes_set_owner(HERE, a.pointer, b.bits, c.bits, 0))
#else
#define OLDER_CALLS(X)
#endif

#define NUMBER(number, call) number,
const uint32_t syscall_view_calls[] = {CALLS(NUMBER) OLDER_CALLS(NUMBER)};
const size_t syscall_view_count = sizeof syscall_view_calls / sizeof *syscall_view_calls;

long syscall_in_view(long call, long first, long second, long third, long fourth, long fifth,
                     long sixth)
{
    union word a = {first}, b = {second}, c = {third}, d = {fourth}, e = {fifth};
    if (!layer_is_on())
        return raw_call(call, first, second, third, fourth, fifth, sixth);
    switch (call) {
#define CASE(number, call) \
    case number:           \
        return call;
        CALLS(CASE)
        OLDER_CALLS(CASE)
    case SYS_mmap:
        return descriptors_map(a.pointer, (size_t)second, c.number, d.number, e.number, sixth);
    case SYS_close:
        unfinished_end(a.number);
        break;
    case SYS_fchdir:
        lookup_forget_working_folder();
        break;
    default:
        break;
    }
    return raw_call(call, first, second, third, fourth, fifth, sixth);
}

/* Which descriptor the call writes to, or -1. */
static int written_by(long call, int first, int third)
{
    if (call == SYS_copy_file_range || call == SYS_splice)
        return third;
    return call == SYS_write || call == SYS_pwrite64 || call == SYS_writev || call == SYS_pwritev ||
                   call == SYS_sendfile || call == SYS_ftruncate || call == SYS_fallocate
               ? first
               : -1;
}

HOOK(long, syscall, (long call, long a, long b, long c, long d, long e, long f))
{
    long result = raw_result(syscall_in_view(call, a, b, c, d, e, f));
    int fd = result == -1 ? written_by(call, (int)a, (int)c) : -1;
    if (fd >= 0 && descriptors_retry_write(fd, &errno))
        result = raw_result(syscall_in_view(call, a, b, c, d, e, f));
    return result;
}
