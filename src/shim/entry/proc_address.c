/* cuGetProcAddress: the driver answers first, and our hook takes the place of the same variant. */
#include "shim/base/log.h"
#include "shim/entry/exports.h"

#include <stdlib.h>
#include <string.h>

/* By address where the answer is an exported function, and otherwise as the driver chooses: the
 * newest variant that is not above the version. -1 if that variant has no hook. */
static int choose_hook(const char *name, void *function, int version, uint64_t flags)
{
    int best = -1;
    for (int id = 0; id < FN_HOOK_COUNT; id++) {
        const struct export_info *info = &exports[id];
        if (!info->first_version || strcmp(name, info->base_name) != 0)
            continue;
        if (function == atomic_load(&driver_own[id]) || function == info->function)
            return id;
        if (info->first_version <= version &&
            (info->stream != STREAM_PER_THREAD || flags & CU_LOOKUP_PER_THREAD))
            best = id; /* the list has older variants, and legacy streams, first */
    }
    return best;
}

/* A variant newer than this build may have other parameters, so it is never wrapped. */
static bool is_unknown_variant(const char *name, void *function, int version, uint64_t flags)
{
    void *known = NULL;
    if (version <= NEWEST_KNOWN_CUDA)
        return false;
    if (NEXT(cuGetProcAddress_v2)(name, &known, NEWEST_KNOWN_CUDA, flags, NULL) != CU_OK)
        NEXT(cuGetProcAddress)(name, &known, NEWEST_KNOWN_CUDA, flags);
    if (known == function)
        return false;
    life_prepare();
    log_warn("%s has a variant for CUDA %d.%d that this bsguard does not know, so its memory is "
             "not counted; upgrade bsguard",
             name, version / 1000, version % 1000 / 10);
    return true;
}

/* A lookup is not yet a use of CUDA, so the other settings are not read, and cannot fail here. */
static bool wants_debug_lines(void)
{
    const char *level = secure_getenv(setting_table[SETTING_LOG_LEVEL].variable);
    return level && span_equals_any_case(span_trim(span_of(level)), "debug");
}

static cu_result substitute(cu_result result, const char *name, void **function, int version,
                            uint64_t flags)
{
    if (result != CU_OK || !name || !function || !*function)
        return result;
    int id = choose_hook(name, *function, version, flags);
    if (id < 0)
        return result;
    if (!exports_wanted(id)) {
        if (*function == exports[id].function)
            *function = atomic_load(&driver_next[id]);
        return result;
    }
    if (*function != exports[id].function && *function != atomic_load(&driver_own[id])) {
        if (is_unknown_variant(name, *function, version, flags))
            return result;
        atomic_store(&driver_next[id], *function);
    }
    *function = exports[id].function;
    if (wants_debug_lines())
        log_always("cuGetProcAddress gave the hook for %s", driver_symbols[id]);
    return result;
}

cu_result hook_cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    cu_result result = NEXT(cuGetProcAddress)(name, function, version, flags);
    return substitute(result, name, function, version, flags);
}

cu_result hook_cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                                   int *status)
{
    cu_result result = NEXT(cuGetProcAddress_v2)(name, function, version, flags, status);
    return substitute(result, name, function, version, flags);
}
