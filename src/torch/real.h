/* Finds the function that a caller would have reached, had this library not been loaded.
 *
 * Python loads PyTorch outside the global scope, where RTLD_NEXT does not look, and a process may
 * hold several copies under any names. So the answer is kept for each calling library. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct binding {
    uintptr_t start, end; /* of the calling library */
    void *function;
    struct binding *next;
};

struct real {
    const char *name;
    _Atomic(struct binding *) bindings;
};

void *real_bind(struct real *real, const void *caller);

/* `caller` is any address in the calling library. NULL if no loaded library has the function. */
static inline void *real_find(struct real *real, const void *caller)
{
    for (const struct binding *known = atomic_load(&real->bindings); known; known = known->next)
        if ((uintptr_t)caller >= known->start && (uintptr_t)caller < known->end)
            return known->function;
    return real_bind(real, caller);
}

/* Whether one of PyTorch's libraries has a function of this name. */
bool real_exists(const char *name);
