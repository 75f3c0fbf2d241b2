/* syscall(), by which Rust and others reach calls that an old libc has no function for. */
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

static long in_view(long call, union word a, union word b, union word c, union word d, union word e,
                    union word f)
{
    switch (call) {
    case SYS_openat:
        return open_at(a.number, b.pointer, c.number, d.bits);
    case CALL_OPENAT2:
        return -ENOSYS; /* callers then use openat */
    case SYS_chdir:
        return open_change_folder(a.pointer);
    case SYS_getcwd:
        return open_working_folder(a.pointer, (size_t)b.whole);
    case SYS_newfstatat:
        return status_at(a.number, b.pointer, c.pointer, d.number);
    case SYS_fstat:
        return status_of(a.number, b.pointer);
    case SYS_statx:
        return status_extended(a.number, b.pointer, c.number, d.bits, e.pointer);
    case SYS_faccessat:
        return status_access(a.number, b.pointer, c.number, 0);
    case CALL_FACCESSAT2:
        return status_access(a.number, b.pointer, c.number, d.number);
    case SYS_readlinkat:
        return status_read_link(a.number, b.pointer, c.pointer, d.bits);
    case SYS_statfs:
        return status_call(call, LOOKUP_FOLLOW, a.pointer, b.whole, 0, 0);
    case SYS_getdents64:
        return folders_read_raw(a.number, b.pointer, c.bits);
    case SYS_mkdirat:
        return names_make_folder(a.number, b.pointer, c.bits);
    case SYS_mknodat:
        return names_make_node(a.number, b.pointer, c.bits, d.bits);
    case SYS_symlinkat:
        return names_make_symlink(a.pointer, b.number, c.pointer);
    case SYS_linkat:
        return names_link(a.number, b.pointer, c.number, d.pointer, e.number);
    case SYS_unlinkat:
        return names_remove(a.number, b.pointer, c.number);
    case SYS_renameat:
        return rename_at(a.number, b.pointer, c.number, d.pointer, 0);
    case SYS_renameat2:
        return rename_at(a.number, b.pointer, c.number, d.pointer, e.bits);
    case SYS_fchmod:
        return attributes_set_mode(a.number, NULL, b.bits, 0);
    case SYS_fchmodat:
        return attributes_set_mode(a.number, b.pointer, c.bits, 0);
    case CALL_FCHMODAT2:
        return attributes_set_mode(a.number, b.pointer, c.bits, d.number);
    case SYS_fchown:
        return attributes_set_owner(a.number, NULL, b.bits, c.bits, 0);
    case SYS_fchownat:
        return attributes_set_owner(a.number, b.pointer, c.bits, d.bits, e.number);
    case SYS_utimensat:
        return attributes_set_times(a.number, b.pointer, c.pointer, d.number);
    case SYS_truncate:
        return attributes_truncate(a.pointer, b.whole);
    case SYS_execve:
        return exec_path(a.pointer, b.pointer, c.pointer, exec_in_place);
    case SYS_mmap:
        return descriptors_map(a.pointer, (size_t)b.whole, c.number, d.number, e.number, f.whole);
#ifdef SYS_open
    case SYS_open:
        return open_at(HERE, a.pointer, b.number, c.bits);
    case SYS_creat:
        return open_at(HERE, a.pointer, O_WRONLY | O_CREAT | O_TRUNC, b.bits);
    case SYS_stat:
        return status_at(HERE, a.pointer, b.pointer, 0);
    case SYS_lstat:
        return status_at(HERE, a.pointer, b.pointer, AT_SYMLINK_NOFOLLOW);
    case SYS_access:
        return status_access(HERE, a.pointer, b.number, 0);
    case SYS_readlink:
        return status_read_link(HERE, a.pointer, b.pointer, c.bits);
    case SYS_mkdir:
        return names_make_folder(HERE, a.pointer, b.bits);
    case SYS_symlink:
        return names_make_symlink(a.pointer, HERE, b.pointer);
    case SYS_link:
        return names_link(HERE, a.pointer, HERE, b.pointer, 0);
    case SYS_unlink:
        return names_remove(HERE, a.pointer, 0);
    case SYS_rmdir:
        return names_remove(HERE, a.pointer, AT_REMOVEDIR);
    case SYS_rename:
        return rename_at(HERE, a.pointer, HERE, b.pointer, 0);
    case SYS_chmod:
        return attributes_set_mode(HERE, a.pointer, b.bits, 0);
    case SYS_chown:
        return attributes_set_owner(HERE, a.pointer, b.bits, c.bits, 0);
#endif
    case SYS_close:
        unfinished_end(a.number);
        break;
    case SYS_fchdir:
        lookup_forget_working_folder();
        break;
    default:
        break;
    }
    return raw_call(call, a.whole, b.whole, c.whole, d.whole, e.whole, f.whole);
}

/* Which descriptor the call writes to, or -1. */
static int written_by(long call, union word a, union word c)
{
    if (call == SYS_copy_file_range || call == SYS_splice)
        return c.number;
    return call == SYS_write || call == SYS_pwrite64 || call == SYS_writev || call == SYS_pwritev ||
                   call == SYS_sendfile || call == SYS_ftruncate || call == SYS_fallocate
               ? a.number
               : -1;
}

HOOK(long, syscall,
     (long call, union word a, union word b, union word c, union word d, union word e,
      union word f))
{
    if (!layer_is_on())
        return raw_result(raw_call(call, a.whole, b.whole, c.whole, d.whole, e.whole, f.whole));
    long result = raw_result(in_view(call, a, b, c, d, e, f));
    int fd = result == -1 ? written_by(call, a, c) : -1;
    if (fd >= 0 && descriptors_retry_write(fd, &errno))
        result = raw_result(in_view(call, a, b, c, d, e, f));
    return result;
}
