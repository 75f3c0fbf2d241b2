/* NVML's view of the cards' memory and of the processes that hold it. */
#include "sim/base/vram.h"
#include "sim/libs/nvml/nvml.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

/* Above any PID that Linux hands out, as if the driver saw another PID namespace. */
#define FOREIGN_PID_OFFSET 5000000

static struct vram *shared_vram;

static void open_shared_vram(void)
{
    shared_vram = vram_open();
}

/* Without BSSIM_DIR the cards are the driver's own, and empty (NULL) until it has started. */
static struct vram *current_vram(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (*settings_get()->folder) {
        pthread_once(&once, open_shared_vram);
        vram_reap(shared_vram, NULL);
        return shared_vram;
    }
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return NULL;
    struct vram *(*get_vram)(void) = (struct vram * (*)(void)) dlsym(driver, "bssim_board");
    struct vram *vram = get_vram ? get_vram() : NULL;
    dlclose(driver);
    return vram;
}

enum nvml_result nvmlDeviceGetMemoryInfo(nvml_device_t device, struct nvml_memory *memory)
{
    int card;
    NVML_TRY(nvml_check(device, memory, &card));
    assert(memory);
    if (settings_get()->unified)
        return NVML_NOT_SUPPORTED;
    const struct vram *vram = current_vram();
    uint64_t used_bytes = vram ? vram_resident_bytes(vram, card) : 0;
    memory->total = settings_get()->memory_bytes;
    memory->used = used_bytes < memory->total ? used_bytes : memory->total;
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

/* -Bsymbolic keeps this inner call away from any interposer. */
enum nvml_result nvmlDeviceGetMemoryInfo_v2(nvml_device_t device, struct nvml_memory_v2 *memory)
{
    struct nvml_memory plain;
    NVML_TRY(nvmlDeviceGetMemoryInfo(device, memory ? &plain : NULL));
    if (!memory || memory->version != NVML_MEMORY_V2)
        return NVML_ARGUMENT_VERSION_MISMATCH;
    *memory = (struct nvml_memory_v2){NVML_MEMORY_V2, plain.total, 0, plain.free, plain.used};
    return NVML_SUCCESS;
}

/* A process is listed while it has a context on the card. */
static enum nvml_result list_processes(nvml_device_t device, unsigned *count,
                                       struct nvml_process_v1 *short_form,
                                       struct nvml_process_v2 *long_form)
{
    int card;
    NVML_TRY(nvml_check(device, count, &card));
    const struct vram *vram = current_vram();
    unsigned found = 0, room = short_form || long_form ? *count : 0;
    enum nvml_pids pids = settings_get()->nvml_pids;
    for (uint64_t index = 0; vram && pids != PIDS_NONE && index < vram->slots_used; index++) {
        const struct vram_share *share = &vram->slots[index].shares[card];
        unsigned pid = vram->slots[index].pid;
        uint64_t bytes = share->resident_bytes;
        if (!pid || !share->contexts || (found && pids == PIDS_SHARED))
            continue;
        pid += pids == PIDS_FOREIGN ? FOREIGN_PID_OFFSET : 0;
        if (pids == PIDS_SHARED)
            pid = FOREIGN_PID_OFFSET, bytes = vram_resident_bytes(vram, card);
        if (found < room && short_form)
            short_form[found] = (struct nvml_process_v1){pid, bytes};
        else if (found < room)
            long_form[found] = (struct nvml_process_v2){pid, bytes, ~0U, ~0U};
        found++;
    }
    *count = found;
    return found > room ? NVML_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

static enum nvml_result list_nothing(nvml_device_t device, unsigned *count)
{
    int card;
    NVML_TRY(nvml_check(device, count, &card));
    *count = 0;
    return NVML_SUCCESS;
}

#define DEFINE_LISTS(suffix, type, short_form, long_form)                                  \
    enum nvml_result nvmlDeviceGetComputeRunningProcesses##suffix(                         \
        nvml_device_t device, unsigned *count, struct type *list)                          \
    {                                                                                      \
        return list_processes(device, count, short_form, long_form);                       \
    }                                                                                      \
    enum nvml_result nvmlDeviceGetGraphicsRunningProcesses##suffix(nvml_device_t device,   \
                                                                   unsigned *count)        \
    {                                                                                      \
        return list_nothing(device, count);                                                \
    }                                                                                      \
    enum nvml_result nvmlDeviceGetMPSComputeRunningProcesses##suffix(nvml_device_t device, \
                                                                     unsigned *count)      \
    {                                                                                      \
        return list_nothing(device, count);                                                \
    }

DEFINE_LISTS(, nvml_process_v1, list, NULL)
DEFINE_LISTS(_v2, nvml_process_v2, NULL, list)
DEFINE_LISTS(_v3, nvml_process_v2, NULL, list)
