/* The checks and counts around every call into the driver.
 *
 * sim_cuX implements cuX. It is called with the lock held, after the checks that traits.txt lists
 * for it. */
#pragma once

#include "sim/base/basics.h"

#pragma GCC visibility push(hidden)
#include "generated/entries.h"
#pragma GCC visibility pop

#define EXPORT __attribute__((visibility("default")))

/* For a variant with the same parameters and meaning as one that is defined in the same file. */
#define SAME_AS(variant, target) \
    __typeof__(sim_##target) sim_##variant __attribute__((alias("sim_" #target)))

enum trait {
    TRAIT_EARLY = 1,
    TRAIT_CONTEXT = 2,
    TRAIT_MEMORY = 4,
    TRAIT_UNSAFE = 8,
    TRAIT_NO_OP = 16,
    TRAIT_PER_THREAD = 32, /* a _ptsz or _ptds form */
    TRAIT_MAKES_CONTEXT = 64,
    TRAIT_LOADS = 128,
    TRAIT_COLLECTIVE = 256,
};

struct entry {
    const char *symbol, *base_name;
    void *function;
    int version; /* the CUDA version that brought this variant */
    unsigned traits;
};

extern const struct entry entries[];
extern const unsigned entry_count;
extern _Atomic uint64_t entry_calls[];

/* Always followed by entry_end, whatever it returns. */
CUresult entry_begin(unsigned index);
CUresult entry_end(unsigned index, CUresult result);
CUresult entry_unsupported(unsigned index);

#define ENTRY_CALL(index, target, arguments) \
    if (!(target))                           \
        return entry_unsupported(index);     \
    CUresult failure_ = entry_begin(index);  \
    return entry_end(index, failure_ ? failure_ : target arguments)

#define ENTRY_SKIP(index, ...) return entry_end(index, entry_begin(index))

/* For a form of a modelled function that is not modelled, such as an unknown attribute. */
CUresult entry_not_modelled(const char *what);

/* For tests: this thread's next call of the function with that base name blocks, as on a full
 * queue, until any thread calls bssim_resume. `name` must last until then. */
EXPORT void bssim_stall(const char *name, int after_effect);
EXPORT void bssim_resume(void);

/* How many threads have blocked so since the last bssim_resume. */
EXPORT uint64_t bssim_stalled_count(void);

/* `name` is one exported symbol, or a base name, which counts all its variants. */
EXPORT uint64_t bssim_call_count(const char *name);
