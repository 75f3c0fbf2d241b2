#include "shim/memory/graphs.h"

#include "shim/memory/gauge.h"
#include "shim/memory/graph_needs.h"

static PER_PROCESS struct lock needs_lock;
static PER_PROCESS struct table needs; /* needs_key -> bytes, for graphs with allocation nodes */
static PER_PROCESS atomic_bool any_needs;

static PER_PROCESS struct graph_memory {
    struct gauge gauge;
    atomic_bool is_started;
    counter requested_bytes;
} memories[LEDGER_DEVICES];

static uint64_t needs_key(cu_handle exec, int device)
{
    return (uintptr_t)exec * LEDGER_DEVICES + (uint64_t)device;
}

static uint64_t read_reserved(struct gauge *gauge, uint64_t fallback_bytes)
{
    uint64_t bytes = 0;
    return OWN_CALL(DRIVER(cuDeviceGetGraphMemAttribute)(gauge->device->ordinal,
                                                         CU_GRAPH_RESERVED_BYTES, &bytes)) == CU_OK
               ? bytes
               : fallback_bytes;
}

void graphs_reread(struct device *device)
{
    struct graph_memory *memory = &memories[device->index];
    if (!memory->is_started)
        return;
    gauge_follow(&memory->gauge);
    uint64_t bytes = memory->gauge.charged_bytes ? 0 : atomic_exchange(&memory->requested_bytes, 0);
    if (bytes)
        account_release(device, SPACE_GRAPH, (uint64_t)device->index, bytes, 0);
}

struct graph_call {
    const char *api;
    cu_handle exec, stream;
};

static cu_result upload(const struct graph_call *call)
{
    return driver_has_next(FN_cuGraphUpload) ? NEXT(cuGraphUpload)(call->exec, call->stream)
                                             : CU_OK;
}

/* A launch cannot be taken back, so the graph is uploaded first: that maps its memory, and a trim
 * undoes it. Only an upload that needs more memory counts as a request. */
static cu_result back_graph(const struct graph_call *call, struct graph_memory *memory,
                            uint64_t bytes)
{
    struct device *device = memory->gauge.device;
    uint64_t least_bytes = round_to_pages(excess(bytes, memory->gauge.charged_bytes));
    struct request request;
    cu_result result;
    if (!least_bytes && upload(call) == CU_OK && !gauge_has_grown(&memory->gauge))
        return CU_OK;
    if (account_begin(&request, call->api, device, bytes))
        return CU_OUT_OF_MEMORY;
    if (!gauge_reserve(&request, least_bytes))
        return account_refuse(&request);
    if ((result = ACCOUNT_CALL(&request, upload(call))))
        return result;
    if (!gauge_settle(&request, &bytes))
        return account_refuse(&request);
    request.event.bytes = bytes;
    memory->requested_bytes += bytes;
    account_grant(&request, SPACE_GRAPH, (uint64_t)device->index, 0);
    return CU_OK;
}

static cu_result pay_on(struct device *device, const struct graph_call *call, uint64_t bytes)
{
    struct graph_memory *memory = &memories[device->index];
    gauge_enter(&memory->gauge);
    cu_result result = back_graph(call, memory, bytes);
    if (result == CU_OUT_OF_MEMORY && gauge_has_grown(&memory->gauge))
        OWN_CALL(DRIVER(cuDeviceGraphMemTrim)(device->ordinal));
    gauge_leave();
    return result;
}

cu_result graphs_gate(const char *api, cuGraphLaunch_type *next, cu_handle exec, cu_handle stream,
                      bool per_thread)
{
    struct graph_call call = {api, exec, driver_stream(stream, per_thread)};
    if (!atomic_load(&any_needs) || driver_is_capturing(call.stream))
        return next(exec, stream);

    cu_result result = CU_OK;
    uint64_t involved = 0;
    for (int i = 0; i < device_count() && result == CU_OK; i++) {
        uint64_t bytes = table_get_under(&needs, &needs_lock, needs_key(exec, i)).value;
        involved |= (uint64_t)(bytes > 0) << i;
        result = bytes ? pay_on(&devices[i], &call, bytes) : CU_OK;
    }
    if (result == CU_OK)
        result = next(exec, stream);
    for (; involved; involved &= involved - 1) {
        struct device *device = &devices[__builtin_ctzll(involved)];
        graphs_reread(device);
        if (result == CU_OK)
            charges_raise_peaks(device);
    }
    return result;
}

/* With `bytes` NULL, forgets the executable graph. */
static void set_needs(cu_handle exec, const uint64_t *bytes)
{
    lock_take(&needs_lock);
    for (int i = 0; i < device_count(); i++) {
        struct entry need = {.key = needs_key(exec, i), .value = bytes ? bytes[i] : 0};
        if (need.value && !memories[i].is_started)
            memories[i].is_started =
                gauge_try_start(&memories[i].gauge, &devices[i], read_reserved);
        if (!need.value)
            table_take(&needs, need.key, &need);
        else if (table_put(&needs, need))
            atomic_store(&any_needs, true);
    }
    lock_give(&needs_lock);
}

void graphs_add(cu_handle exec, cu_handle graph)
{
    uint64_t bytes[LEDGER_DEVICES] = {0};
    graph_needs(graph, bytes);
    set_needs(exec, bytes);
}

void graphs_forget(cu_handle exec)
{
    if (atomic_load(&any_needs))
        set_needs(exec, NULL);
}
