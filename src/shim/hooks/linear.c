#include "shim/hooks/linear.h"

#include "shim/context.h"
#include "shim/hooks/pools.h"
#include "shim/process.h"

/* The driver packs requests up to this size into shared pages. */
#define SMALL_BYTES MIB
#define USUAL_PITCH 512

/* A small request is tried with no reservation while a charged page may have room for it. */
static inline bool reserve(struct request *request, uint64_t bytes)
{
    const struct device *device = request->event.device;
    if (bytes > SMALL_BYTES)
        return account_reserve(request, round_to_pages(bytes));
    if (addresses_have_open_page(device))
        return account_reserve(request, 0);
    /* If this fails, another thread may have opened the last page meanwhile. */
    return account_reserve(request, PAGE_BYTES) ||
           (addresses_have_open_page(device) && account_reserve(request, 0));
}

__attribute__((noinline)) static cu_result reject(struct request *request, cu_address address,
                                                  bool for_the_limit, linear_undo *undo)
{
    int mode = driver_relax_capture();
    undo(address);
    driver_restore_capture(mode);
    return for_the_limit ? account_refuse(request) : account_abandon(request);
}

cu_result linear_record(struct request *request, const struct entry *record, linear_undo *undo)
{
    int64_t cost_bytes;
    /* After a refusal it looks once more: a racing thread may have paid for the same page. */
    for (bool refused = false;; refused = !account_reserve(request, (uint64_t)cost_bytes)) {
        cost_bytes = addresses_add(record, request->reserved_bytes);
        if ((uint64_t)cost_bytes <= request->reserved_bytes)
            break;
        if (refused || cost_bytes == ADDRESS_NO_HOST_MEMORY)
            return reject(request, record->key, refused, undo);
    }
    account_grant(request, SPACE_ADDRESS, record->key, (uint64_t)cost_bytes);
    return CU_OK;
}

static cu_result undo_by_driver(cu_address address)
{
    return NEXT(cuMemFree_v2)(address);
}

static inline cu_result record(struct request *request, cu_address *address, uint32_t owner,
                               enum address_kind kind)
{
    struct entry entry = {*address, request->event.bytes, owner, (uint16_t)kind,
                          (uint16_t)request->event.device->index};
    cu_result result = linear_record(request, &entry, undo_by_driver);
    if (UNLIKELY(result != CU_OK))
        *address = 0;
    return result;
}

cu_result hook_cuMemAlloc_v2(cu_address *address, size_t bytes)
{
    const struct context *context = context_current();
    uint32_t owner = context->owner;
    if (UNLIKELY(!address || !bytes || !context->device))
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

cu_result hook_cuMemFree_v2(cu_address address)
{
    struct entry entry;
    if (!addresses_take(address, &entry))
        return account_unknown_free("cuMemFree", address, NEXT(cuMemFree_v2)(address));
    cu_result result = NEXT(cuMemFree_v2)(address);
    if (UNLIKELY(result != CU_OK)) {
        addresses_put_back(&entry);
        return result;
    }
    addresses_release(&entry);
    if (UNLIKELY(entry.kind == ADDRESS_POOLED))
        pools_collect(false);
    return CU_OK;
}
