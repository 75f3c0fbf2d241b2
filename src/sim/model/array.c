/* Arrays and mipmaps. Their real layout is private to the hardware: here rows are padded like
 * pitched memory, and each array takes whole pages. */
#include "sim/api/entry.h"
#include "sim/model/physical.h"
#include "sim/model/stream.h"

#include <string.h>

#define TILE_BYTES ((uint64_t)64 * 1024)
#define UNBACKED_FLAGS (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)

enum {
    MOST_LEVELS = 18 /* of the widest array allowed */
};

/* Serves as a mipmapped array too, whose levels are its children. */
struct CUarray_st {
    struct object object;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    CUdevice device;
    uint64_t bytes, taken_bytes;
    unsigned level_count;
    bool is_level;
    CUarray levels[MOST_LEVELS];
};

/* Physical memory mapped into part of a sparse or deferred array. */
struct binding {
    struct object object;
    struct physical *physical;
    CUarrayMapInfo place;
};

static void finish_array(struct object *object)
{
    CUarray array = (CUarray)object;
    device_give(array->device, VRAM_HELD, array->taken_bytes);
}

static void finish_binding(struct object *object)
{
    physical_drop_use(((struct binding *)object)->physical);
}

static const struct object_type array_type = {sizeof(struct CUarray_st), finish_array, false};
static const struct object_type mipmap_type = {sizeof(struct CUarray_st), finish_array, false};
static const struct object_type binding_type = {sizeof(struct binding), finish_binding, true};

/* 0 for a format that is not modelled. */
static unsigned element_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    switch (shape->Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return shape->NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2 * shape->NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * shape->NumChannels;
    default:
        return 0;
    }
}

static bool depth_is_layers(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    return shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
}

static CUresult check_shape(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    REQUIRE(shape && shape->Width && shape->Format &&
            (shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4));
    if (!element_bytes(shape))
        return entry_not_modelled("cuArrayCreate(normalised, compressed or video formats)");
    if (depth_is_layers(shape))
        REQUIRE(shape->Depth && shape->Depth <= 2048 &&
                larger(shape->Width, shape->Height) <= 32768);
    else if (shape->Depth)
        REQUIRE(shape->Height &&
                larger(shape->Depth, larger(shape->Width, shape->Height)) <= 16384);
    REQUIRE(shape->Width <= 131072 && shape->Height <= 65536);
    REQUIRE(!(shape->Flags & CUDA_ARRAY3D_CUBEMAP) ||
            (shape->Width == shape->Height && shape->Depth % 6 == 0));
    REQUIRE(!(shape->Flags & CUDA_ARRAY3D_SPARSE) || shape->Height);
    REQUIRE((shape->Flags & UNBACKED_FLAGS) != UNBACKED_FLAGS);
    return CUDA_SUCCESS;
}

static CUDA_ARRAY3D_DESCRIPTOR level_shape(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level)
{
    shape.Width = larger(shape.Width >> level, 1);
    shape.Height = larger(shape.Height >> level, shape.Height > 0);
    if (!depth_is_layers(&shape))
        shape.Depth = larger(shape.Depth >> level, shape.Depth > 0);
    return shape;
}

static CUresult create(const struct object_type *type, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                       unsigned level_count, CUarray *result)
{
    REQUIRE(result);
    TRY(check_shape(shape));
    uint64_t longest =
        larger(larger(shape->Width, shape->Height), depth_is_layers(shape) ? 0 : shape->Depth);
    level_count = smaller(larger(level_count, 1), 64 - __builtin_clzll(longest));
    uint64_t bytes = 0;
    for (unsigned level = 0; level < level_count; level++) {
        CUDA_ARRAY3D_DESCRIPTOR part = level_shape(*shape, level);
        bytes += round_up(part.Width * element_bytes(shape), HEAP_SPACING_BYTES) *
                 larger(part.Height, 1) * larger(part.Depth, 1);
    }
    CUcontext context = context_current();
    uint64_t taken_bytes = shape->Flags & UNBACKED_FLAGS ? 0 : round_up(bytes, PAGE_BYTES);
    TRY(device_take(context->device, VRAM_HELD, taken_bytes));
    CUarray array = *result = object_new(type, context);
    array->shape = *shape;
    array->device = context->device;
    array->bytes = round_up(bytes, TILE_BYTES);
    array->taken_bytes = taken_bytes;
    array->level_count = level_count;
    return CUDA_SUCCESS;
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
    if (!mipmap->levels[level]) {
        mipmap->levels[level] = object_new(&array_type, mipmap);
        mipmap->levels[level]->shape = level_shape(mipmap->shape, level);
        mipmap->levels[level]->is_level = true;
    }
    return PUT(pLevelArray, mipmap->levels[level]);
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
    CUDA_ARRAY_MEMORY_REQUIREMENTS requirements = {.size = array->bytes, .alignment = TILE_BYTES};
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

static bool same_place(const CUarrayMapInfo *a, const CUarrayMapInfo *b)
{
    if (a->subresourceType != b->subresourceType)
        return false;
    if (a->subresourceType == CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL)
        return a->subresource.miptail.layer == b->subresource.miptail.layer &&
               a->subresource.miptail.offset == b->subresource.miptail.offset;
    return !memcmp(&a->subresource.sparseLevel, &b->subresource.sparseLevel,
                   sizeof a->subresource.sparseLevel);
}

/* A part of a sparse array is unmapped only by naming it exactly as it was mapped. */
static CUresult map_part(const CUarrayMapInfo *info)
{
    bool is_mipmap = info->resourceType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    CUarray array = object_find(is_mipmap ? &mipmap_type : &array_type, info->resource.array);
    REQUIRE(array && !array->is_level && array->shape.Flags & UNBACKED_FLAGS);
    struct physical *physical = NULL;
    if (info->memOperationType == CU_MEM_OPERATION_TYPE_MAP) {
        physical = physical_find(info->memHandle.memHandle);
        REQUIRE(physical && physical->properties.allocFlags.usage & CU_MEM_CREATE_USAGE_TILE_POOL &&
                info->offset < physical->bytes);
        physical->uses++;
    }
    for (struct object *child = array->object.children; child; child = child->next) {
        if (child->type == &binding_type && (array->shape.Flags & CUDA_ARRAY3D_DEFERRED_MAPPING ||
                                             same_place(info, &((struct binding *)child)->place))) {
            object_destroy(child);
            break;
        }
    }
    if (physical) {
        struct binding *binding = object_new(&binding_type, array);
        binding->physical = physical;
        binding->place = *info;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuMemMapArrayAsync(CUarrayMapInfo *mapInfoList, unsigned count, CUstream hStream)
{
    REQUIRE(mapInfoList && count);
    TRY(stream_for_waiting(hStream, &hStream));
    for (unsigned i = 0; i < count; i++)
        TRY(map_part(&mapInfoList[i]));
    return CUDA_SUCCESS;
}
