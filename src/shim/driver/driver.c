#include "shim/driver/driver.h"

#include "shim/driver/elf.h"

#include <pthread.h>
#include <string.h>

#define SYMBOL_NAME(symbol, ...) #symbol,
const char *const driver_symbols[FN_COUNT] = {ALL_HOOKS(SYMBOL_NAME) DRIVER_CALLS(SYMBOL_NAME)
                                                  NVML_CALLS(SYMBOL_NAME)};

static cu_result no_driver(void)
{
    return CU_NO_DRIVER;
}

static cu_result no_function(void)
{
    return CU_NOT_SUPPORTED;
}

static cu_result no_nvml(void)
{
    return NVML_NO_LIBRARY;
}

#define NO_DRIVER(symbol, ...) [FN_##symbol] = (void *)no_driver,
#define NO_NVML(symbol, ...) [FN_##symbol] = (void *)no_nvml,
_Atomic(void *) driver_own[FN_COUNT] = {CUDA_HOOKS(NO_DRIVER) DRIVER_CALLS(NO_DRIVER)
                                            NVML_HOOKS(NO_NVML) NVML_CALLS(NO_NVML)};
_Atomic(void *) driver_next[FN_HOOK_COUNT] = {CUDA_HOOKS(NO_DRIVER) NVML_HOOKS(NO_NVML)};

struct found {
    void *own[FN_COUNT], *next[FN_HOOK_COUNT];
    bool has_cuda, has_nvml;
};

static bool is_nvml(enum function id)
{
    return driver_symbols[id][0] == 'n';
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Only the first driver counts. On WSL2 it forwards to a second, which must not be hooked too. */
static bool search_library(const struct library *library, void *context)
{
    struct found *found = context;
    bool cuda = starts_with(library->name, "libcuda.so");
    bool nvml = starts_with(library->name, "libnvidia-ml.so");
    if ((cuda && !found->has_cuda) || (nvml && !found->has_nvml)) {
        for (enum function id = 0; id < FN_COUNT; id++)
            if (is_nvml(id) == nvml)
                found->own[id] = elf_find(library, driver_symbols[id], NULL);
        found->has_cuda |= cuda;
        found->has_nvml |= nvml;
    } else if (library->is_next_in_line && !cuda && !nvml) {
        for (enum function id = 0; id < FN_HOOK_COUNT; id++)
            if (!found->next[id] && !found->own[id])
                found->next[id] = elf_find(library, driver_symbols[id], NULL);
    }
    return false;
}

void driver_resolve(void)
{
    static _Atomic unsigned long long resolved;
    unsigned long long generation = elf_generation();
    if (generation == atomic_load(&resolved))
        return;

    struct found found = {0};
    elf_each_library(search_library, &found);
    for (enum function id = 0; id < FN_COUNT; id++) {
        void *absent = is_nvml(id) ? no_nvml : found.has_cuda ? no_function : no_driver;
        void *own = found.own[id] ? found.own[id] : absent;
        bool changed = atomic_load(&driver_own[id]) != own;
        /* While the driver stays, so does whatever a lookup has put in front of it. */
        if (id < FN_HOOK_COUNT && (changed || !driver_has_next(id)))
            atomic_store(&driver_next[id], found.next[id] ? found.next[id] : own);
        atomic_store(&driver_own[id], own);
    }
    atomic_store(&resolved, generation);
}

static bool is_present(void *function)
{
    return function != no_driver && function != no_function && function != no_nvml;
}

bool driver_has(enum function id)
{
    return is_present(atomic_load(&driver_own[id]));
}

bool driver_has_next(enum function id)
{
    return is_present(atomic_load(&driver_next[id]));
}

bool driver_provides(enum function id)
{
    driver_resolve();
    return driver_has_next(id);
}

struct own_calls driver_begin_own_calls(void)
{
    struct own_calls before = {.capture_mode = CU_CAPTURE_RELAXED};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before.cancel_state);
    DRIVER(cuThreadExchangeStreamCaptureMode)(&before.capture_mode);
    return before;
}

void driver_end_own_calls(struct own_calls before)
{
    DRIVER(cuThreadExchangeStreamCaptureMode)(&before.capture_mode);
    pthread_setcancelstate(before.cancel_state, NULL);
}

/* An error counts as capture: the legacy stream gives one while a blocking stream is captured. */
bool driver_is_capturing(cu_handle stream)
{
    int status = 0;
    return driver_has(FN_cuStreamIsCapturing) &&
           (DRIVER(cuStreamIsCapturing)(stream, &status) != CU_OK || status != 0);
}
