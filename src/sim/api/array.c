/* Creating, describing, mapping and destroying arrays and mipmaps. */
#include "sim/model/array.h"
#include "sim/api/entry.h"
#include "sim/model/capture.h"

static CUresult check_shape(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    REQUIRE(shape && shape->Width && shape->Format &&
            (shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4));
    if (!array_element_bytes(shape))
        return entry_not_modelled("cuArrayCreate(normalised, compressed or video formats)");
    if (array_is_layered(shape))
        REQUIRE(shape->Depth && shape->Depth <= 2048 &&
                larger(shape->Width, shape->Height) <= 32768);
    else if (shape->Depth)
        REQUIRE(shape->Height &&
                larger(shape->Depth, larger(shape->Width, shape->Height)) <= 16384);
    REQUIRE(shape->Width <= 131072 && shape->Height <= 65536);
    REQUIRE(!(shape->Flags & CUDA_ARRAY3D_CUBEMAP) ||
            (shape->Width == shape->Height && shape->Depth % 6 == 0));
    REQUIRE(!(shape->Flags & CUDA_ARRAY3D_SPARSE) || shape->Height);
    REQUIRE((shape->Flags & ARRAY_UNBACKED_FLAGS) != ARRAY_UNBACKED_FLAGS);
    return CUDA_SUCCESS;
}

static CUresult create(const struct object_type *type, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                       unsigned level_count, CUarray *result)
{
    REQUIRE(result);
    TRY(check_shape(shape));
    return array_new(type, shape, level_count, result);
}

CUresult sim_cuArray3DCreate_v2(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray)
{
    return create(&array_type, pAllocateArray, 1, pHandle);
}

/* The other three descriptors hold the same facts in fewer or narrower fields. */
#define CREATE_FROM(from, depth, flags)                                           \
    REQUIRE(from);                                                                \
    CUDA_ARRAY3D_DESCRIPTOR shape = {(from)->Width,  (from)->Height,      depth,  \
                                     (from)->Format, (from)->NumChannels, flags}; \
    return create(&array_type, &shape, 1, pHandle)

CUresult sim_cuArrayCreate_v2(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
{
    CREATE_FROM(pAllocateArray, 0, 0);
}

CUresult sim_cuArrayCreate(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR_v1 *pAllocateArray)
{
    CREATE_FROM(pAllocateArray, 0, 0);
}

CUresult sim_cuArray3DCreate(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR_v1 *pAllocateArray)
{
    CREATE_FROM(pAllocateArray, pAllocateArray->Depth, pAllocateArray->Flags);
}

CUresult sim_cuMipmappedArrayCreate(CUmipmappedArray *pHandle,
                                    const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc,
                                    unsigned numMipmapLevels)
{
    return create(&mipmap_type, pMipmappedArrayDesc, numMipmapLevels, (CUarray *)pHandle);
}

CUresult sim_cuArrayDestroy(CUarray hArray)
{
    REQUIRE(!object_find(&array_type, hArray) || !hArray->is_level);
    return object_destroy_checked(&array_type, hArray, CUDA_ERROR_INVALID_HANDLE);
}

CUresult sim_cuMipmappedArrayDestroy(CUmipmappedArray hMipmappedArray)
{
    return object_destroy_checked(&mipmap_type, hMipmappedArray, CUDA_ERROR_INVALID_HANDLE);
}

CUresult sim_cuMipmappedArrayGetLevel(CUarray *pLevelArray, CUmipmappedArray hMipmappedArray,
                                      unsigned level)
{
    CUarray mipmap = object_find(&mipmap_type, hMipmappedArray);
    REQUIRE(mipmap && level < mipmap->level_count);
    return PUT(pLevelArray, array_level(mipmap, level));
}

CUresult sim_cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *pArrayDescriptor, CUarray hArray)
{
    if (!object_find(&array_type, hArray))
        return CUDA_ERROR_INVALID_HANDLE;
    return PUT(pArrayDescriptor, hArray->shape);
}

CUresult sim_cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR *pArrayDescriptor, CUarray hArray)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(sim_cuArray3DGetDescriptor_v2(&shape, hArray));
    CUDA_ARRAY_DESCRIPTOR flat = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
    return PUT(pArrayDescriptor, flat);
}

static CUresult get_requirements(CUDA_ARRAY_MEMORY_REQUIREMENTS *result, CUarray array,
                                 CUdevice device)
{
    TRY(device_check(device));
    REQUIRE(array && !array->is_level && array->shape.Flags & CUDA_ARRAY3D_DEFERRED_MAPPING);
    CUDA_ARRAY_MEMORY_REQUIREMENTS requirements = {.size = array->bytes,
                                                   .alignment = ARRAY_TILE_BYTES};
    return PUT(result, requirements);
}

CUresult sim_cuArrayGetMemoryRequirements(CUDA_ARRAY_MEMORY_REQUIREMENTS *memoryRequirements,
                                          CUarray array, CUdevice device)
{
    return get_requirements(memoryRequirements, object_find(&array_type, array), device);
}

CUresult
sim_cuMipmappedArrayGetMemoryRequirements(CUDA_ARRAY_MEMORY_REQUIREMENTS *memoryRequirements,
                                          CUmipmappedArray mipmap, CUdevice device)
{
    return get_requirements(memoryRequirements, object_find(&mipmap_type, mipmap), device);
}

static CUresult map_part(const CUarrayMapInfo *info)
{
    bool is_mipmap = info->resourceType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    CUarray array = object_find(is_mipmap ? &mipmap_type : &array_type, info->resource.array);
    REQUIRE(array && !array->is_level && array->shape.Flags & ARRAY_UNBACKED_FLAGS);
    struct physical *physical = NULL;
    if (info->memOperationType == CU_MEM_OPERATION_TYPE_MAP) {
        physical = physical_find(info->memHandle.memHandle);
        REQUIRE(physical && physical->properties.allocFlags.usage & CU_MEM_CREATE_USAGE_TILE_POOL &&
                info->offset < physical->bytes);
    }
    array_bind(array, info, physical);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemMapArrayAsync(CUarrayMapInfo *mapInfoList, unsigned count, CUstream hStream)
{
    REQUIRE(mapInfoList && count);
    TRY(capture_find_for_waiting(hStream, &hStream));
    for (unsigned i = 0; i < count; i++)
        TRY(map_part(&mapInfoList[i]));
    return CUDA_SUCCESS;
}
