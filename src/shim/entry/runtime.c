/* cudaMalloc and cudaFree: a thin layer that names the request, and catches any that reaches the
 * driver by a way that we cannot hook. */
#include "shim/account/context.h"
#include "shim/base/log.h"
#include "shim/driver/elf.h"
#include "shim/entry/linear.h"
#include "shim/life.h"

enum {
    RUNTIME_NOT_LOADED = 35
}; /* cudaErrorInsufficientDriver */

typedef cu_result malloc_type(void **address, size_t bytes);
typedef cu_result free_type(void *address);

/* The runtime with one symbol version. Two majors may be loaded at once, each privately. */
struct runtime {
    const char *version;
    _Atomic unsigned long long generation;
    _Atomic(malloc_type *) malloc;
    _Atomic(free_type *) free;
};

struct search {
    const char *version;
    void *malloc, *free;
};

static PER_PROCESS atomic_bool any_unseen;
static THREAD_LOCAL free_type *undoing_with;

static bool search_library(const struct library *library, void *context)
{
    struct search *search = context;
    /* With no version, a definition counts only where the loader itself would have taken it. */
    if (!library->is_next_in_line && !library->version_names)
        return false;
    if (!search->malloc)
        search->malloc = elf_find(library, "cudaMalloc", search->version);
    if (!search->free)
        search->free = elf_find(library, "cudaFree", search->version);
    return search->malloc && search->free;
}

/* Looks again after any load or unload, because the runtime may have moved. */
static void resolve(struct runtime *runtime)
{
    unsigned long long generation = elf_generation();
    if (generation == atomic_load(&runtime->generation))
        return;
    struct search search = {.version = runtime->version};
    elf_each_library(search_library, &search);
    atomic_store(&runtime->malloc, (malloc_type *)search.malloc);
    atomic_store(&runtime->free, (free_type *)search.free);
    atomic_store(&runtime->generation, generation);
}

static cu_result undo_by_runtime(cu_address address)
{
    return undoing_with((void *)address);
}

static cu_result charge_unseen(struct runtime *runtime, void **address, size_t bytes)
{
    driver_resolve();
    life_attach();
    struct context context = *context_current();
    if (!context.device && !(context.device = device_for_ordinal(0)))
        return CU_OK;
    if (!atomic_exchange(&any_unseen, true))
        log_warn("this CUDA runtime reaches the driver by a way that bsguard cannot hook: "
                 "cudaMalloc is counted, but other allocations may not be");

    struct request request;
    struct entry record = {(uintptr_t)*address, bytes, context.owner, ADDRESS_UNSEEN,
                           (uint16_t)context.device->index};
    undoing_with = atomic_load(&runtime->free);
    cu_result result = account_begin(&request, "cuMemAlloc", context.device, bytes);
    if (result)
        undo_by_runtime(record.key);
    if (result || (result = linear_record(&request, record, undo_by_runtime)))
        *address = NULL;
    return result;
}

static cu_result guarded_malloc(struct runtime *runtime, void **address, size_t bytes)
{
    resolve(runtime);
    malloc_type *next = atomic_load(&runtime->malloc);
    if (!next || guest_is_inside() || guest_thread.runtime_api)
        return next ? next(address, bytes) : RUNTIME_NOT_LOADED;

    bool held = guest_hold_signal(); /* a handler must not run under the runtime's locks either */
    guest_thread.runtime_api = "cudaMalloc";
    guest_thread.driver_was_asked = false;
    cu_result result = next(address, bytes);
    struct guest_call call;
    if (result == CU_OK && !guest_thread.driver_was_asked && bytes && address && *address &&
        guest_enter(&call)) {
        result = charge_unseen(runtime, address, bytes);
        guest_leave(&call);
    }
    guest_thread.runtime_api = NULL;
    guest_release_signal(held);
    return result;
}

static bool take_unseen(void *address, struct entry *record)
{
    struct guest_call call;
    if (!atomic_load(&any_unseen) || !guest_enter(&call))
        return false;
    bool is_known = addresses_take((uintptr_t)address, record);
    if (is_known && record->kind != ADDRESS_UNSEEN)
        addresses_put_back(record);
    guest_leave(&call);
    return is_known && record->kind == ADDRESS_UNSEEN;
}

static cu_result guarded_free(struct runtime *runtime, void *address)
{
    resolve(runtime);
    free_type *next = atomic_load(&runtime->free);
    struct entry record;
    if (!next)
        return RUNTIME_NOT_LOADED;
    if (!take_unseen(address, &record))
        return next(address);
    cu_result result = next(address);
    struct guest_call call;
    if (guest_enter(&call)) {
        (result == CU_OK ? addresses_release : addresses_put_back)(&record);
        guest_leave(&call);
    }
    return result;
}

/* Never the default version: with no runtime loaded, dlsym must not find these. */
#define RUNTIME_EXPORTS(major, name)                                              \
    static struct runtime runtime_##major = {.version = (name)};                  \
    EXPORT cu_result bsguard_runtime_malloc_##major(void **address, size_t bytes) \
    {                                                                             \
        return guarded_malloc(&runtime_##major, address, bytes);                  \
    }                                                                             \
    EXPORT cu_result bsguard_runtime_free_##major(void *address)                  \
    {                                                                             \
        return guarded_free(&runtime_##major, address);                           \
    }                                                                             \
    __asm__(".symver bsguard_runtime_malloc_" #major ", cudaMalloc@" name "\n"    \
            ".symver bsguard_runtime_free_" #major ", cudaFree@" name);

RUNTIME_VERSIONS(RUNTIME_EXPORTS)
