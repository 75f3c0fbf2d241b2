/* The making and destroying of arrays and mipmaps. */
#include "shim/memory/arrays.h"
#include "shim/account/context.h"
#include "shim/entry/exports.h"

struct array_call {
    const char *api;
    cu_handle *array;
    const struct cu_array_2d *flat;
    const struct cu_array_3d *shape;
    bool is_mipmap;
    unsigned levels;
};

static cu_result call_driver(const struct array_call *call)
{
    if (call->is_mipmap)
        return NEXT(cuMipmappedArrayCreate)(call->array, call->shape, call->levels);
    return call->flat ? NEXT(cuArrayCreate_v2)(call->array, call->flat)
                      : NEXT(cuArray3DCreate_v2)(call->array, call->shape);
}

static cu_result create(const struct array_call *call)
{
    struct context context = *context_current();
    if (!call->array || !call->shape || !call->shape->width || !context.device)
        return call_driver(call);
    struct entry record = {.owner = context.owner, .device = (uint16_t)context.device->index};
    if (call->shape->flags & (CU_ARRAY_SPARSE | CU_ARRAY_DEFERRED)) {
        cu_result result = call_driver(call);
        if (result == CU_OK) {
            record.key = (uintptr_t)*call->array;
            arrays_put(record);
        }
        return result;
    }

    unsigned levels = call->is_mipmap && !call->levels ? 1 : call->levels;
    record.value = arrays_size(call->shape, levels, context.device->ordinal);
    struct request request;
    if (account_begin(&request, call->api, context.device, record.value))
        return CU_OUT_OF_MEMORY;
    if (!account_reserve(&request, round_to_pages(record.value)))
        return account_refuse(&request);
    cu_result result = ACCOUNT_CALL(&request, call_driver(call));
    if (result)
        return result;
    record.key = (uintptr_t)*call->array;
    if (!arrays_put(record)) {
        (call->is_mipmap ? NEXT(cuMipmappedArrayDestroy) : NEXT(cuArrayDestroy))(*call->array);
        return account_abandon(&request);
    }
    account_grant(&request, SPACE_ARRAY, record.key, round_to_pages(record.value));
    return CU_OK;
}

cu_result hook_cuArrayCreate_v2(cu_handle *array, const struct cu_array_2d *shape)
{
    if (!shape)
        return NEXT(cuArrayCreate_v2)(array, shape);
    struct cu_array_3d solid = {shape->width, shape->height, 0, shape->format, shape->channels, 0};
    return create(&(struct array_call){"cuArrayCreate", array, shape, &solid, false, 0});
}

cu_result hook_cuArray3DCreate_v2(cu_handle *array, const struct cu_array_3d *shape)
{
    return create(&(struct array_call){"cuArray3DCreate", array, NULL, shape, false, 0});
}

cu_result hook_cuMipmappedArrayCreate(cu_handle *array, const struct cu_array_3d *shape,
                                      unsigned levels)
{
    return create(&(struct array_call){"cuMipmappedArrayCreate", array, NULL, shape, true, levels});
}

static cu_result destroy(cuArrayDestroy_type *next, cu_handle array)
{
    struct entry record;
    bool known = arrays_take(array, &record);
    cu_result result = next(array);
    if (!known)
        return account_unknown_free("cuArrayDestroy", (uintptr_t)array, result);
    if (result == CU_OK)
        arrays_release(&record);
    else
        arrays_put(record);
    return result;
}

cu_result hook_cuArrayDestroy(cu_handle array)
{
    return destroy(NEXT(cuArrayDestroy), array);
}

cu_result hook_cuMipmappedArrayDestroy(cu_handle array)
{
    return destroy(NEXT(cuMipmappedArrayDestroy), array);
}
