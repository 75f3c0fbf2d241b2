/* Arrays and mipmaps, whose real layout is private to the hardware: here rows are padded like
 * pitched memory, and each array takes whole pages. */
#pragma once

#include "sim/model/physical.h"

#define ARRAY_TILE_BYTES ((uint64_t)64 * 1024)
#define ARRAY_UNBACKED_FLAGS (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)

enum {
    ARRAY_MOST_LEVELS = 18 /* of the widest array allowed */
};

/* Serves as a mipmapped array too, whose levels are its children. */
struct CUarray_st {
    struct object object;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    CUdevice device;
    uint64_t bytes, taken_bytes;
    unsigned level_count;
    bool is_level;
    CUarray levels[ARRAY_MOST_LEVELS];
};

extern const struct object_type array_type, mipmap_type;

static inline bool array_is_layered(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    return shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
}

/* 0 for a format that is not modelled. */
unsigned array_element_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape);

/* In the current context. The shape must be valid. */
CUresult array_new(const struct object_type *type, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                   unsigned level_count, CUarray *result);
CUarray array_level(CUarray mipmap, unsigned level);

/* Maps `physical` into a part of the array, or unmaps that part for NULL. */
void array_bind(CUarray array, const CUarrayMapInfo *place, struct physical *physical);
