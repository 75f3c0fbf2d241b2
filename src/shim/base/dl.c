#include "shim/base/dl.h"

#include <stdatomic.h>

_Atomic(dlsym_function *) dl_glibc_dlsym;
static _Atomic(dlsym_function *) next_dlsym;

/* Sanitizers and allocators call dlsym before any constructor, and before their own strcmp and
 * malloc work. So nothing on the way to an ordinary lookup allocates, locks or calls libc. */
dlsym_function *dl_next_dlsym(void)
{
    dlsym_function *next = atomic_load_explicit(&next_dlsym, memory_order_acquire);
    if (!next) {
        dlsym_function *own = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", DL_VERSION);
        atomic_store(&dl_glibc_dlsym, own);
        /* Asking again finds an interposer that was preloaded after us. */
        next = (dlsym_function *)own(RTLD_NEXT, "dlsym");
        atomic_store(&next_dlsym, next = next ? next : own);
    }
    return next;
}
