#include "shim/entry/linear.h"

#include "common/sys.h"
#include "shim/account/context.h"
#include "shim/entry/exports.h"
#include "shim/memory/pools.h"

#include <string.h>

/* The driver packs requests up to this size into shared pages. */
#define SMALL_BYTES MIB
#define USUAL_PITCH 512

/* Whether a page is shared depends on the other threads, so a request for one is refused only on
 * a look that none of them disturbed, or once this much time has gone. */
#define DISTURBANCE_PATIENCE_NS (250 * MS_NS)

struct look {
    struct address_stamp before;
    uint64_t deadline_ns;
};

static bool should_look_again(struct look *look)
{
    struct address_stamp before = look->before, now = look->before = addresses_stamp();
    if (!before.taken_count && memcmp(&before, &now, sizeof now) == 0)
        return false;
    if (now.taken_count)
        sys_sleep(MS_NS / 20);
    uint64_t now_ns = sys_now_ns();
    if (!look->deadline_ns)
        look->deadline_ns = now_ns + DISTURBANCE_PATIENCE_NS;
    return now_ns < look->deadline_ns;
}

/* With no room for another page, a small request is still tried if a charged one may hold it. */
__attribute__((noinline)) static bool reserve_slowly(struct request *request, uint64_t bytes)
{
    if (bytes > SMALL_BYTES)
        return account_reserve(request, round_to_pages(bytes));
    struct look look = {.before = addresses_stamp()};
    while (!addresses_have_open_page(request->event.device)) {
        if (account_reserve(request, PAGE_BYTES))
            return true;
        if (!should_look_again(&look))
            return false;
    }
    return account_reserve(request, 0);
}

HOT bool reserve(struct request *request, uint64_t bytes)
{
    return account_try_reserve(request, round_to_pages(bytes)) || reserve_slowly(request, bytes);
}

cu_result linear_record(struct request *request, struct entry record, linear_undo *undo)
{
    struct look look = {.before = addresses_stamp()};
    for (uint64_t needed_bytes; (needed_bytes = addresses_grant(request, &record));) {
        bool has_record = needed_bytes != ADDRESS_NO_HOST_MEMORY;
        if (has_record && (account_reserve(request, needed_bytes) || should_look_again(&look)))
            continue;
        OWN_CALL(undo(record.key));
        return has_record ? account_refuse(request) : account_abandon(request);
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
        linear_record(request, entry, undo_by_driver)) {
        *address = 0;
        return CU_OUT_OF_MEMORY;
    }
    return CU_OK;
}

ALWAYS_INLINE cu_result hook_cuMemAlloc_v2(cu_address *address, size_t bytes)
{
    const struct context *context = context_current();
    uint32_t owner = context->owner;
    if (UNLIKELY(!address) || UNLIKELY(!bytes) || UNLIKELY(!context->device))
        return NEXT(cuMemAlloc_v2)(address, bytes);

    struct request request;
    if (account_begin(&request, "cuMemAlloc", context->device, bytes))
        return CU_OUT_OF_MEMORY;
    if (!reserve(&request, bytes))
        return account_refuse(&request);
    cu_result result = ACCOUNT_CALL(&request, NEXT(cuMemAlloc_v2)(address, bytes));
    return UNLIKELY(result) ? result : record(&request, address, owner, ADDRESS_LINEAR);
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

/* By value, so that the usual free keeps its record in registers. */
__attribute__((noinline)) static cu_result finish_unusual_free(struct entry entry, cu_result result)
{
    if (result != CU_OK) {
        addresses_put_back(&entry);
        return result;
    }
    pools_release(&entry);
    if (entry.kind != ADDRESS_LINEAR)
        pools_collect(false);
    return CU_OK;
}

ALWAYS_INLINE cu_result hook_cuMemFree_v2(cu_address address)
{
    struct entry entry;
    if (UNLIKELY(!addresses_take(address, &entry)))
        return account_unknown_free("cuMemFree", address, NEXT(cuMemFree_v2)(address));
    cu_result result = NEXT(cuMemFree_v2)(address);
    if (UNLIKELY(result != CU_OK) || UNLIKELY(entry.kind != ADDRESS_LINEAR) ||
        UNLIKELY(process_is_watched))
        return finish_unusual_free(entry, result);
    addresses_release_pages(&entry);
    return CU_OK;
}

FREQUENT_HOOKS(CUDA_EXPORT)
