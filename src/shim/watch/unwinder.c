#include "shim/watch/unwinder.h"

#include "common/standard_fds.h"
#include "common/sys.h"
#include "shim/base/dl.h"
#include "shim/base/log.h"

#include <errno.h>
#include <execinfo.h>
#include <stdatomic.h>

typedef int backtrace_function(void **addresses, int most);

static backtrace_function *_Atomic chosen;

/* The page last found readable during this thread's present backtrace. */
static __thread uintptr_t readable_page;

#if __has_include(<libunwind.h>)
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#endif

/* Not defined by LLVM's library of the same name. */
#ifdef unw_get_accessors

#define QUOTED(name) #name
#define SYMBOL(macro) QUOTED(macro)

enum {
    SMALLEST_PAGE_BYTES = 4096,
    KERNEL_SIGSET_BYTES = 8
};

/* The kernel reads the signal set before it looks at the first argument, which is invalid. */
static bool is_readable(uintptr_t address)
{
    uintptr_t page = address / SMALLEST_PAGE_BYTES;
    if (!page)
        return false;
    if (page == readable_page && address % sizeof(unw_word_t) == 0)
        return true;
    if (syscall(SYS_rt_sigprocmask, -1, address, NULL, KERNEL_SIGSET_BYTES) && errno == EFAULT)
        return false;
    readable_page = page;
    return true;
}

/* libunwind tests an address by writing from it into a pipe that it opened once. If the host closes
 * every descriptor and opens files of its own, that would read, write and close the host's. */
static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *cursor)
{
    (void)space, (void)cursor;
    if (write) /* only to its own copy of the registers */
        __builtin_memcpy((void *)address, value, sizeof *value);
    else if (is_readable(address))
        __builtin_memcpy(value, (const void *)address, sizeof *value);
    else
        return -UNW_EINVAL;
    return 0;
}

/* RTLD_LOCAL, because libunwind also exports _Unwind_*: in the global scope those would take over a
 * C++ plugin's exceptions and pthread_exit. Threads that race here all get the same answer. */
static backtrace_function *load_libunwind(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
#ifdef BSGUARD_WHEEL
    /* Second, so that it never mixes with a host's copy of another release. It has a soname of its
     * own, or the loader would hand it to a host that asks for libunwind later. */
    if (!library)
        library = dlopen("$ORIGIN/libraries/libunwind-bsguard.so", RTLD_NOW | RTLD_LOCAL);
#endif
    if (library) {
        backtrace_function *function = dl_next_dlsym()(library, "unw_backtrace");
        unw_accessors_t *(*accessors)(unw_addr_space_t) =
            dl_next_dlsym()(library, SYMBOL(unw_get_accessors));
        unw_addr_space_t *space = dl_next_dlsym()(library, SYMBOL(unw_local_addr_space));
        if (function && accessors && space) {
            accessors(*space)->access_mem = access_memory;
            return function;
        }
    }
    dlerror();
    return NULL;
}

#else
#define load_libunwind() NULL
#endif

static backtrace_function *load(void)
{
    /* Each opens files when it is first called, and libunwind keeps a pipe. */
    standard_fds_cover();
    backtrace(&(void *){NULL}, 1);
    backtrace_function *function = load_libunwind();
    if (function)
        function(&(void *){NULL}, 1);
    standard_fds_uncover();
    if (!function)
        log_debug(
            "no libunwind, here or at build time: call stacks come from glibc, which is slower");
    return function ?: backtrace;
}

int unwinder_backtrace(void **addresses, int most, bool code_was_unloaded)
{
    backtrace_function *function = code_was_unloaded ? backtrace : chosen;
    if (!function)
        chosen = function = load();
    readable_page = 0;
    int count = function(addresses, most);
    return count > 0 ? count : 0;
}
