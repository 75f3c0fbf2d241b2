/* dlsym: our hook takes the place of the driver's own function, and nothing else changes. */
#include "shim/base/dl.h"
#include "shim/entry/exports.h"

static int hook_named(const char *name)
{
    if (!name || !((name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'v')))
        return -1;
    for (int id = 0; id < FN_HOOK_COUNT; id++) {
        const char *a = name, *b = driver_symbols[id];
        while (*a && *a == *b)
            a++, b++;
        if (*a == *b)
            return id;
    }
    return -1;
}

/* The host's own lookup is the last dl call, so dlerror tells of that one. */
static void *look_up_hooked(void *handle, const char *name)
{
    int saved_errno = errno;
    enum function id = (enum function)hook_named(name);
    driver_resolve();
    errno = saved_errno;

    dlsym_function *next = dl_next_dlsym(), *plain = atomic_load(&dl_glibc_dlsym);
    void *hook = exports[id].function;
    void *unhooked = next == plain ? NULL : plain(handle, name);
    void *found = next(handle, name);
    if (next == plain)
        unhooked = found;

    if (found == hook) {
        /* With no driver loaded, our export must not make the host believe that there is one. */
        if (!driver_has_next(id))
            found = plain(RTLD_NEXT, name);
        else if (!exports_wanted(id))
            found = atomic_load(&driver_next[id]);
    } else if (found && unhooked == atomic_load(&driver_own[id]) && exports_wanted(id)) {
        if (found != unhooked)
            atomic_store(&driver_next[id], found);
        found = hook;
    }
    __asm__ volatile("" ::: "memory"); /* no tail call: RTLD_NEXT above means "after the shim" */
    return found;
}

/* Called by the exported dlsym, which then jumps to the result. */
dlsym_function *dlsym_route(void *handle, const char *name)
{
    if (handle != RTLD_NEXT && hook_named(name) >= 0 && !guest_is_inside())
        return look_up_hooked;
    return dl_next_dlsym();
}
