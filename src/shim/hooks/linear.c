#include "shim/hooks/linear.h"

#include "shim/context.h"
#include "shim/hooks/pools.h"
#include "shim/lookup/exports.h"

/* The driver packs requests up to this size into shared pages. */
#define SMALL_BYTES MIB
#define USUAL_PITCH 512

/* With no room for another page, a small request is still tried while a charged one may have room
 * for it. Another thread may open the last page while we wait for it, so that is asked twice. */
__attribute__((noinline)) static bool reserve_slowly(struct request *request, uint64_t bytes)
{
    const struct device *device = request->event.device;
    bool small = bytes <= SMALL_BYTES;
    if (!(small && addresses_have_open_page(device)) &&
        account_reserve(request, round_to_pages(bytes)))
        return true;
    return small && addresses_have_open_page(device) && account_reserve(request, 0);
}

HOT bool reserve(struct request *request, uint64_t bytes)
{
    return account_try_reserve(request, round_to_pages(bytes)) || reserve_slowly(request, bytes);
}

cu_result linear_record(struct request *request, const struct entry *record, linear_undo *undo)
{
    uint64_t needed_bytes;
    bool refused = false;
    /* After a refusal it looks once more: a racing thread may have paid for the same page. */
    while ((needed_bytes = addresses_grant(request, record))) {
        if (refused || needed_bytes == ADDRESS_NO_HOST_MEMORY) {
            int mode = driver_relax_capture();
            undo(record->key);
            driver_restore_capture(mode);
            return refused ? account_refuse(request) : account_abandon(request);
        }
        refused = !account_reserve(request, needed_bytes);
    }
    return CU_OK;
}

static cu_result undo_by_driver(cu_address address)
{
    return NEXT(cuMemFree_v2)(address);
}

HOT cu_result record(struct request *request, cu_address *address, uint32_t owner,
                     enum address_kind kind)
{
    struct entry entry = {*address, request->event.bytes, owner, (uint16_t)kind,
                          (uint16_t)request->event.device->index};
    uint64_t cost_bytes;
    if (UNLIKELY(!addresses_try_grant(request, &entry, &cost_bytes)) &&
        linear_record(request, &entry, undo_by_driver)) {
        *address = 0;
        return CU_OUT_OF_MEMORY;
    }
    return CU_OK;
}

ALWAYS_INLINE cu_result hook_cuMemAlloc_v2(cu_address *address, size_t bytes)
{
    const struct context *context = context_current();
    uint32_t owner = context->owner;
    if (UNLIKELY(!context->device) || UNLIKELY(!address) || UNLIKELY(!bytes))
        return NEXT(cuMemAlloc_v2)(address, bytes);

    struct request request;
    if (account_begin(&request, "cuMemAlloc", context->device, bytes))
        return CU_OUT_OF_MEMORY;
    if (!reserve(&request, bytes))
        return account_refuse(&request);
    cu_result result = ACCOUNT_CALL(&request, NEXT(cuMemAlloc_v2)(address, bytes));
    return result ? result : record(&request, address, owner, ADDRESS_LINEAR);
}

cu_result hook_cuMemAllocPitch_v2(cu_address *address, size_t *pitch, size_t width, size_t height,
                                  unsigned element_bytes)
{
    struct context context = *context_current();
    if (!address || !pitch || !width || !height || !context.device)
        return NEXT(cuMemAllocPitch_v2)(address, pitch, width, height, element_bytes);

    uint64_t likely_bytes;
    if (width > SIZE_MAX_BYTES ||
        __builtin_mul_overflow((width + USUAL_PITCH - 1) / USUAL_PITCH * USUAL_PITCH, height,
                               &likely_bytes))
        likely_bytes = UINT64_MAX;
    struct request request;
    if (account_begin(&request, "cuMemAllocPitch", context.device, likely_bytes))
        return CU_OUT_OF_MEMORY;
    if (!reserve(&request, likely_bytes))
        return account_refuse(&request);
    cu_result result = ACCOUNT_CALL(
        &request, NEXT(cuMemAllocPitch_v2)(address, pitch, width, height, element_bytes));
    if (result)
        return result;
    request.event.bytes = *pitch * height;
    return record(&request, address, context.owner, ADDRESS_LINEAR);
}

cu_result hook_cuMemAllocManaged(cu_address *address, size_t bytes, unsigned flags)
{
    struct context context = *context_current();
    if (!address || !bytes || !context.device)
        return NEXT(cuMemAllocManaged)(address, bytes, flags);

    struct request request;
    if (account_begin(&request, "cuMemAllocManaged", context.device, bytes))
        return CU_OUT_OF_MEMORY;
    /* Its pages may be on the card or not. Ignored memory has no record, so it counts for good. */
    atomic_fetch_add(&context.device->uncharged_count, 1);
    if (process_settings.ignore_managed)
        return NEXT(cuMemAllocManaged)(address, bytes, flags);

    cu_result result = reserve(&request, bytes)
                           ? ACCOUNT_CALL(&request, NEXT(cuMemAllocManaged)(address, bytes, flags))
                           : account_refuse(&request);
    if (result || (result = record(&request, address, context.owner, ADDRESS_MANAGED)))
        atomic_fetch_sub(&context.device->uncharged_count, 1);
    return result;
}

ALWAYS_INLINE cu_result hook_cuMemFree_v2(cu_address address)
{
    struct entry entry;
    if (!addresses_take(address, &entry))
        return account_unknown_free("cuMemFree", address, NEXT(cuMemFree_v2)(address));
    cu_result result = NEXT(cuMemFree_v2)(address);
    if (UNLIKELY(result != CU_OK)) {
        addresses_put_back(&entry);
        return result;
    }
    if (UNLIKELY(entry.kind != ADDRESS_LINEAR)) {
        addresses_release(&entry);
        pools_collect(false);
        return CU_OK;
    }
    addresses_release_pages(&entry);
    return CU_OK;
}

FREQUENT_HOOKS(CUDA_EXPORT)
