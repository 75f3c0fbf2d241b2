#include "sim/model/physical.h"

#include "sim/model/device.h"
#include "sim/model/shareable.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct watch {
    struct watch *next;
    int file;
};

/* Memory that only exported descriptors keep. Nothing can refer to it again in this process. */
static struct physical *orphans;

static void finish_physical(struct object *object)
{
    struct physical *physical = (struct physical *)object;
    if (physical->import_file >= 0)
        close(physical->import_file);
    else
        device_give(physical->device, VRAM_HELD, physical->bytes);
}

static const struct object_type physical_type = {sizeof(struct physical), finish_physical, false};

struct physical *physical_find(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = object_find(&physical_type, (void *)handle);
    return physical && physical->handles ? physical : NULL;
}

static bool is_exported(struct physical *physical)
{
    for (struct watch *watch; (watch = physical->watches) && !shareable_is_open(watch->file);) {
        physical->watches = watch->next;
        free(watch);
    }
    return physical->watches;
}

static void free_if_unused(struct physical *physical)
{
    if (physical->handles || physical->uses)
        return;
    if (!is_exported(physical)) {
        object_destroy(physical);
        return;
    }
    physical->next_orphan = orphans;
    orphans = physical;
}

void physical_drop_use(struct physical *physical)
{
    physical->uses--;
    free_if_unused(physical);
}

void physical_collect(void)
{
    struct physical *next = orphans;
    orphans = NULL;
    for (struct physical *physical; (physical = next);) {
        next = physical->next_orphan;
        free_if_unused(physical);
    }
}

static CUresult check_properties(const CUmemAllocationProp *properties, CUdevice *device)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    TRY(device_at(&properties->location, device));
    /* A card without them answers the same, and frameworks try fabric handles to find out. */
    return properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
               ? CUDA_ERROR_NOT_SUPPORTED
               : CUDA_SUCCESS;
}

static CUmemGenericAllocationHandle new_handle(const CUmemAllocationProp *properties,
                                               CUdevice device, uint64_t bytes, int import_file)
{
    struct physical *physical = object_new(&physical_type, NULL);
    physical->properties = *properties;
    physical->device = device;
    physical->bytes = bytes;
    physical->handles = 1;
    physical->import_file = import_file;
    return (uintptr_t)physical;
}

CUresult sim_cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                           CUmemAllocationGranularity_flags option)
{
    CUdevice device;
    REQUIRE(prop && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    TRY(device_at(&prop->location, &device));
    return PUT(granularity, PAGE_BYTES);
}

CUresult sim_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                         const CUmemAllocationProp *prop, unsigned long long flags)
{
    CUdevice device;
    REQUIRE(handle && size && size % PAGE_BYTES == 0 && !flags);
    TRY(check_properties(prop, &device));
    TRY(device_take(device, VRAM_HELD, size));
    return PUT(handle, new_handle(prop, device, size, -1));
}

CUresult sim_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = physical_find(handle);
    REQUIRE(physical);
    int import_file = physical->import_file;
    physical->handles--;
    free_if_unused(physical);
    if (import_file >= 0) /* which may have been the last hold on memory of our own */
        physical_collect();
    return CUDA_SUCCESS;
}

CUresult sim_cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *prop,
                                                    CUmemGenericAllocationHandle handle)
{
    struct physical *physical = physical_find(handle);
    REQUIRE(physical);
    return PUT(prop, physical->properties);
}

CUresult sim_cuMemExportToShareableHandle(void *shareableHandle,
                                          CUmemGenericAllocationHandle handle,
                                          CUmemAllocationHandleType handleType,
                                          unsigned long long flags)
{
    struct physical *physical = physical_find(handle);
    REQUIRE(shareableHandle && physical && !flags &&
            handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
            physical->properties.requestedHandleTypes & handleType);
    struct shareable shareable = {
        physical->bytes, physical->device == DEVICE_HOST ? -1 : device_card(physical->device),
        physical->properties.location.type, physical->properties.allocFlags.usage};
    is_exported(physical); /* so that the watches of closed descriptors do not pile up */
    int watch_file, file = shareable_make(shareable, &watch_file);
    if (file < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    struct watch *watch = object_calloc(1, sizeof *watch);
    *watch = (struct watch){physical->watches, watch_file};
    physical->watches = watch;
    return PUT((int *)shareableHandle, file);
}

CUresult sim_cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                            CUmemAllocationHandleType shHandleType)
{
    struct shareable shared;
    int file = (int)(intptr_t)osHandle;
    REQUIRE(handle && shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    REQUIRE(shareable_read(file, &shared));
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes = shHandleType,
                                      .location.type = shared.location_type,
                                      .allocFlags.usage = (unsigned short)shared.usage};
    CUdevice device = DEVICE_HOST;
    if (shared.card >= 0) {
        device = properties.location.id = device_of_card(shared.card);
        TRY(device_check(device));
    }
    int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    return PUT(handle, new_handle(&properties, device, shared.bytes, copy));
}
