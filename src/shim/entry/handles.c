/* Virtual memory management: making, mapping and sharing physical memory. */
#include "shim/memory/handles.h"
#include "shim/account/overhead.h"
#include "shim/entry/exports.h"

cu_result hook_cuMemCreate(cu_address *handle, size_t bytes,
                           const struct cu_allocation_properties *properties,
                           unsigned long long flags)
{
    /* The properties name the device: no context need be current. */
    struct device *device = handle && bytes && properties ? device_at(&properties->location) : NULL;
    if (!device)
        return NEXT(cuMemCreate)(handle, bytes, properties, flags);

    struct request request;
    if (account_begin(&request, "cuMemCreate", device, bytes))
        return CU_OUT_OF_MEMORY;
    if (!account_reserve(&request, round_to_pages(bytes)))
        return account_refuse(&request);
    cu_result result = ACCOUNT_CALL(&request, NEXT(cuMemCreate)(handle, bytes, properties, flags));
    if (result)
        return result;
    uint32_t number = handles_add_block(
        *handle, (struct entry){.value = bytes, .device = (uint16_t)device->index});
    if (!number) {
        OWN_CALL(NEXT(cuMemRelease)(*handle));
        return account_abandon(&request);
    }
    account_grant(&request, SPACE_HANDLE, number, round_to_pages(bytes));
    return CU_OK;
}

ALWAYS_INLINE cu_result hook_cuMemRelease(cu_address handle)
{
    return handles_release(handle);
}

cu_result hook_cuMemMap(cu_address address, size_t bytes, size_t offset, cu_address handle,
                        unsigned long long flags)
{
    cu_result result = NEXT(cuMemMap)(address, bytes, offset, handle, flags);
    if (result == CU_OK)
        handles_map(address, bytes, handle);
    return result;
}

cu_result hook_cuMemUnmap(cu_address address, size_t bytes)
{
    return handles_unmap(address, bytes);
}

ALWAYS_INLINE cu_result hook_cuMemRetainAllocationHandle(cu_address *handle, void *address)
{
    return handles_retain(handle, address);
}

cu_result hook_cuMemExportToShareableHandle(void *shareable, cu_address handle, int type,
                                            unsigned long long flags)
{
    handles_collect(false);
    cu_result result = NEXT(cuMemExportToShareableHandle)(shareable, handle, type, flags);
    if (result == CU_OK && type == CU_SHARE_BY_DESCRIPTOR)
        handles_export(handle, *(int *)shareable);
    return result;
}

cu_result hook_cuMemImportFromShareableHandle(cu_address *handle, void *shareable, int type)
{
    handles_collect(false);
    overhead_before_import();
    cu_result result = NEXT(cuMemImportFromShareableHandle)(handle, shareable, type);
    int fd = type == CU_SHARE_BY_DESCRIPTOR ? (int)(intptr_t)shareable : -1;
    overhead_after_import(result == CU_OK && handles_import(*handle, fd));
    return result;
}

/* A sparse array is unmapped region by region, which is not followed: a block stays charged until
 * its array is destroyed. */
static cu_result pin_to_arrays(cu_result result, const struct cu_array_mapping *mappings,
                               unsigned count)
{
    for (unsigned i = 0; result == CU_OK && i < count; i++)
        if (mappings[i].operation == CU_ARRAY_MAP)
            handles_pin(mappings[i].handle, mappings[i].array);
    return result;
}

cu_result hook_cuMemMapArrayAsync(struct cu_array_mapping *mappings, unsigned count,
                                  cu_handle stream)
{
    return pin_to_arrays(NEXT(cuMemMapArrayAsync)(mappings, count, stream), mappings, count);
}

cu_result hook_cuMemMapArrayAsync_ptsz(struct cu_array_mapping *mappings, unsigned count,
                                       cu_handle stream)
{
    return pin_to_arrays(NEXT(cuMemMapArrayAsync_ptsz)(mappings, count, stream), mappings, count);
}

REFERENCE_HOOKS(CUDA_EXPORT)
