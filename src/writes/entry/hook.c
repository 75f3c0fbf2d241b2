#include "writes/entry/hook.h"

#include <dlfcn.h>

/* The oldest versions, so that a library built on a new system loads on an old one. */
#if defined(__x86_64__)
#define DL_VERSION "GLIBC_2.2.5"
#else
#define DL_VERSION "GLIBC_2.17"
#endif
__asm__(".symver dlsym, dlsym@" DL_VERSION);
__asm__(".symver dlerror, dlerror@" DL_VERSION);

void *_Atomic hook_next[NEXT_COUNT];

void *hook_find_next(enum next_function id)
{
#define NEXT_NAME(name) #name,
    static const char *const names[] = {NEXT_FUNCTIONS(NEXT_NAME)};
    int saved_errno = errno;
    void *found = dlsym(RTLD_NEXT, names[id]);
    hook_next[id] = found;
    errno = saved_errno;
    return found;
}

void hook_find_all(void)
{
    for (enum next_function id = 0; id < NEXT_COUNT; id++)
        hook_find_next(id);
    dlerror();
}
