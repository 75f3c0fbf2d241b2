/* Virtual memory management: physical memory, reserved addresses, and mappings between them. */
#include "sim/api/entry.h"
#include "sim/model/physical.h"
#include "sim/model/region.h"
#include "sim/model/shareable.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct reservation {
    struct tree_node by_address;
    uint64_t bytes;
    struct extent *addresses;
};

static struct tree_node *reservations;

static CUresult check_properties(const CUmemAllocationProp *properties, CUdevice *device)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    TRY(device_at(&properties->location, device));
    REQUIRE(!(properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) ||
            (!(properties->allocFlags.usage & CU_MEM_CREATE_USAGE_TILE_POOL) &&
             properties->location.type != CU_MEM_LOCATION_TYPE_HOST));
    /* A card without them answers the same, and frameworks try fabric handles to find out. */
    return properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
               ? CUDA_ERROR_NOT_SUPPORTED
               : CUDA_SUCCESS;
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
    return PUT(handle, physical_new(prop, device, size, -1));
}

CUresult sim_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = physical_find(handle);
    REQUIRE(physical);
    physical_release(physical);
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
    int file = physical_export(physical);
    return file < 0 ? CUDA_ERROR_OPERATING_SYSTEM : PUT((int *)shareableHandle, file);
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
    return PUT(handle, physical_new(&properties, device, shared.bytes, copy));
}

CUresult sim_cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                                 unsigned long long flags)
{
    uint64_t host_page_bytes = getpagesize();
    REQUIRE(ptr && size && size % host_page_bytes == 0 && addr % host_page_bytes == 0 && !flags);
    REQUIRE(!(alignment & (alignment - 1)));
    if (size > MOST_BYTES || alignment > MOST_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    /* `addr` is only a hint, and is not taken. */
    alignment = larger(alignment, PAGE_BYTES);
    struct extent *addresses;
    TRY(heap_take(&heap_of_addresses, round_up(size, PAGE_BYTES) + alignment - PAGE_BYTES,
                  &addresses));
    struct reservation *reservation = object_calloc(1, sizeof *reservation);
    reservation->bytes = size;
    reservation->addresses = addresses;
    *ptr = round_up(addresses->start, alignment);
    tree_insert(&reservations, &reservation->by_address, *ptr);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    struct reservation *reservation = (struct reservation *)tree_find(reservations, ptr);
    REQUIRE(reservation && reservation->bytes == size && !region_overlaps(ptr, size));
    tree_remove(&reservations, &reservation->by_address);
    heap_give(reservation->addresses);
    free(reservation);
    return CUDA_SUCCESS;
}

static void release_region(struct region *region)
{
    if (region->host_access)
        heap_set_host_access(region->by_address.key, region->bytes, false);
    physical_drop_use(region->source);
}

CUresult sim_cuMemMap(CUdeviceptr ptr, size_t size, size_t offset,
                      CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct physical *physical = physical_find(handle);
    struct reservation *reservation = (struct reservation *)tree_at_most(reservations, ptr);
    REQUIRE(physical && size && size <= physical->bytes && (ptr | size) % PAGE_BYTES == 0 &&
            !flags);
    if (offset)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(reservation && size <= reservation->bytes &&
            ptr - reservation->by_address.key <= reservation->bytes - size &&
            !region_overlaps(ptr, size));
    bool on_host = physical->device == DEVICE_HOST;
    if (on_host && !heap_set_host_access(ptr, size, true))
        return CUDA_ERROR_OUT_OF_MEMORY;
    physical->uses++;
    region_add(ptr, (struct region){.kind = REGION_MAPPING,
                                    .bytes = size,
                                    .device = physical->device,
                                    .host_access = on_host,
                                    .source = physical,
                                    .release = release_region});
    return CUDA_SUCCESS;
}

/* The range must be made of whole mappings, with no gap. */
static CUresult check_mapped(CUdeviceptr start, uint64_t bytes)
{
    struct region *first = region_covering(start, bytes);
    REQUIRE(bytes && first && first->kind == REGION_MAPPING && first->by_address.key == start &&
            region_end(region_holding(start + bytes - 1)) == start + bytes);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    TRY(check_mapped(ptr, size));
    for (uint64_t next = ptr; next < ptr + size;) {
        struct region *region = region_starting(next);
        next = region_end(region);
        object_destroy(region);
    }
    physical_collect();
    return CUDA_SUCCESS;
}

/* A mapping's flags hold two access bits for each device. */
CUresult sim_cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    REQUIRE(desc && count);
    TRY(check_mapped(ptr, size));
    for (; count--; desc++) {
        CUdevice device;
        TRY(device_at(&desc->location, &device));
        REQUIRE(desc->flags <= CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        for (uint64_t next = ptr; device != DEVICE_HOST && next < ptr + size;) {
            struct region *region = region_starting(next);
            region->flags = (region->flags & ~(3U << 2 * device)) | desc->flags << 2 * device;
            next = region_end(region);
        }
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                            CUdeviceptr ptr)
{
    CUdevice device;
    struct region *region = region_holding(ptr);
    REQUIRE(region && region->kind == REGION_MAPPING);
    TRY(device_at(location, &device));
    if (device == DEVICE_HOST)
        return PUT(flags, region->host_access ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : 0);
    return PUT(flags, region->flags >> 2 * device & 3);
}

CUresult sim_cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    struct region *region = region_holding((uintptr_t)addr);
    REQUIRE(handle && region && region->kind == REGION_MAPPING);
    ((struct physical *)region->source)->handles++;
    return PUT(handle, (uintptr_t)region->source);
}
