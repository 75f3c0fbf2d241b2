#include "sim/model/array.h"

#include "sim/model/context.h"

#include <string.h>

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

const struct object_type array_type = {sizeof(struct CUarray_st), finish_array, false};
const struct object_type mipmap_type = {sizeof(struct CUarray_st), finish_array, false};
static const struct object_type binding_type = {sizeof(struct binding), finish_binding, true};

unsigned array_element_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape)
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

static CUDA_ARRAY3D_DESCRIPTOR level_shape(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level)
{
    shape.Width = larger(shape.Width >> level, 1);
    shape.Height = larger(shape.Height >> level, shape.Height > 0);
    if (!array_is_layered(&shape))
        shape.Depth = larger(shape.Depth >> level, shape.Depth > 0);
    return shape;
}

CUresult array_new(const struct object_type *type, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                   unsigned level_count, CUarray *result)
{
    uint64_t longest =
        larger(larger(shape->Width, shape->Height), array_is_layered(shape) ? 0 : shape->Depth);
    level_count = smaller(larger(level_count, 1), 64 - __builtin_clzll(longest));
    uint64_t bytes = 0;
    for (unsigned level = 0; level < level_count; level++) {
        CUDA_ARRAY3D_DESCRIPTOR part = level_shape(*shape, level);
        bytes += round_up(part.Width * array_element_bytes(shape), HEAP_SPACING_BYTES) *
                 larger(part.Height, 1) * larger(part.Depth, 1);
    }
    CUcontext context = context_current();
    uint64_t taken_bytes = shape->Flags & ARRAY_UNBACKED_FLAGS ? 0 : round_up(bytes, PAGE_BYTES);
    TRY(device_take(context->device, VRAM_HELD, taken_bytes));
    CUarray array = *result = object_new(type, context);
    array->shape = *shape;
    array->device = context->device;
    array->bytes = round_up(bytes, ARRAY_TILE_BYTES);
    array->taken_bytes = taken_bytes;
    array->level_count = level_count;
    return CUDA_SUCCESS;
}

CUarray array_level(CUarray mipmap, unsigned level)
{
    if (!mipmap->levels[level]) {
        mipmap->levels[level] = object_new(&array_type, mipmap);
        mipmap->levels[level]->shape = level_shape(mipmap->shape, level);
        mipmap->levels[level]->is_level = true;
    }
    return mipmap->levels[level];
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
void array_bind(CUarray array, const CUarrayMapInfo *place, struct physical *physical)
{
    if (physical)
        physical->uses++;
    for (struct object *child = array->object.children; child; child = child->next) {
        if (child->type == &binding_type &&
            (array->shape.Flags & CUDA_ARRAY3D_DEFERRED_MAPPING ||
             same_place(place, &((struct binding *)child)->place))) {
            object_destroy(child);
            break;
        }
    }
    if (physical) {
        struct binding *binding = object_new(&binding_type, array);
        binding->physical = physical;
        binding->place = *place;
    }
}
