/* The smaller card that the program sees, through the driver and through NVML. */
#include "common/host_memory.h"
#include "shim/account/account.h"
#include "shim/account/context.h"
#include "shim/account/overhead.h"
#include "shim/driver/visible.h"
#include "shim/entry/exports.h"
#include "shim/watch/evidence.h"

/* Memory held for BSGUARD_RESERVE is the job's to use, so it is shown as free. */
static uint64_t shown_free(struct device *device, uint64_t real_free_bytes)
{
    evidence_asked_free();
    if (device->is_unified)
        real_free_bytes = host_memory_free_for_gpu(real_free_bytes, device->total_bytes);
    for (EACH_CHARGE(charge, device))
        real_free_bytes += atomic_load(&charge->entry->ballast_bytes);
    uint64_t bytes = lesser(lesser(charges_room(device), inject_room(device)), real_free_bytes);
    return lesser(bytes, device->total_bytes) & ~(PAGE_BYTES - 1);
}

static bool is_limited(const struct device *device)
{
    return device_limit(device) != LIMIT_NONE || inject_room(device) != LIMIT_NONE;
}

cu_result hook_cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    cu_result result = NEXT(cuMemGetInfo_v2)(free_bytes, total_bytes);
    struct device *device = result == CU_OK ? context_device() : NULL;
    if (!device || !is_limited(device))
        return result;
    account_collect(COLLECT_ALL);
    overhead_refresh(device);
    if (free_bytes)
        *free_bytes = shown_free(device, *free_bytes);
    if (total_bytes)
        *total_bytes = lesser(*total_bytes, device_limit(device));
    return CU_OK;
}

cu_result hook_cuDeviceTotalMem_v2(size_t *total_bytes, cu_device ordinal)
{
    cu_result result = NEXT(cuDeviceTotalMem_v2)(total_bytes, ordinal);
    struct device *device = result == CU_OK && total_bytes ? device_for_ordinal(ordinal) : NULL;
    if (device)
        *total_bytes = lesser(*total_bytes, device_lasting_limit(device));
    return result;
}

/* The device behind an NVML handle, if it has a limit. It never starts CUDA. */
static struct device *limited_device(cu_handle card, uint64_t total_bytes)
{
    char text[96];
    struct uuid uuid;
    unsigned index = 0;
    life_join();
    if (DRIVER(nvmlDeviceGetUUID)(card, text, sizeof text) != NVML_OK ||
        uuid_parse(span_of(text), &uuid) != 32)
        return NULL;
    DRIVER(nvmlDeviceGetIndex)(card, &index);
    struct device *device = device_for_uuid(&uuid, visible_ordinal(&uuid, index), total_bytes);
    return is_limited(device) ? device : NULL;
}

cu_result hook_nvmlDeviceGetMemoryInfo(cu_handle card, struct nvml_memory *memory)
{
    cu_result result = NEXT(nvmlDeviceGetMemoryInfo)(card, memory);
    struct device *device = result == NVML_OK ? limited_device(card, memory->total) : NULL;
    if (device) {
        memory->total = lesser(memory->total, device_limit(device));
        memory->free = lesser(shown_free(device, memory->free), memory->total);
        memory->used = memory->total - memory->free;
    }
    return result;
}

/* What the driver keeps for itself is outside the limit, so the smaller card reserves none. */
cu_result hook_nvmlDeviceGetMemoryInfo_v2(cu_handle card, struct nvml_memory_v2 *memory)
{
    cu_result result = NEXT(nvmlDeviceGetMemoryInfo_v2)(card, memory);
    struct device *device = result == NVML_OK ? limited_device(card, memory->total) : NULL;
    if (device) {
        uint64_t usable_bytes = memory->total - memory->reserved;
        memory->total = lesser(memory->total, device_limit(device));
        usable_bytes = lesser(usable_bytes, memory->total);
        memory->reserved = memory->total - usable_bytes;
        memory->free = lesser(shown_free(device, memory->free), usable_bytes);
        memory->used = usable_bytes - memory->free;
    }
    return result;
}
