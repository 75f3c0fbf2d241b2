#include "shim/memory/graphs.h"

#include "shim/memory/gauge.h"

#include <sys/mman.h>

enum {
    MAX_NESTING = 16
};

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
    uint64_t idle_bytes = memory->gauge.charged_bytes;
    struct request request;
    cu_result result;
    if (bytes <= idle_bytes && upload(call) == CU_OK && !gauge_has_grown(&memory->gauge))
        return CU_OK;
    if (account_begin(&request, call->api, device, bytes))
        return CU_OUT_OF_MEMORY;
    if (!gauge_reserve(&request, idle_bytes))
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

struct walk {
    struct table live; /* address -> bytes */
    uint64_t live_bytes[LEDGER_DEVICES];
    uint64_t most_bytes[LEDGER_DEVICES];
};

static void add_allocation(struct walk *walk, cu_handle node)
{
    struct cu_alloc_node alloc = {0};
    struct device *device;
    if (DRIVER(cuGraphMemAllocNodeGetParams)(node, &alloc) != CU_OK || !alloc.address ||
        !(device = device_at(&alloc.pool.location)))
        return;
    int index = device->index;
    table_put(&walk->live, (struct entry){alloc.address, alloc.bytes, 0, 0, (uint16_t)index});
    walk->live_bytes[index] += alloc.bytes;
    if (walk->live_bytes[index] > walk->most_bytes[index])
        walk->most_bytes[index] = walk->live_bytes[index];
}

static void walk_graph(struct walk *walk, cu_handle graph, unsigned depth)
{
    size_t count = 0;
    if (depth > MAX_NESTING || DRIVER(cuGraphGetNodes)(graph, NULL, &count) != CU_OK || !count)
        return;
    size_t size = count * sizeof(cu_handle);
    cu_handle *nodes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (nodes == MAP_FAILED)
        return;
    if (DRIVER(cuGraphGetNodes)(graph, nodes, &count) != CU_OK)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        int type = -1;
        cu_handle child;
        cu_address address;
        struct entry freed;
        DRIVER(cuGraphNodeGetType)(nodes[i], &type);
        if (type == CU_NODE_ALLOC)
            add_allocation(walk, nodes[i]);
        else if (type == CU_NODE_FREE &&
                 DRIVER(cuGraphMemFreeNodeGetParams)(nodes[i], &address) == CU_OK &&
                 table_take(&walk->live, address, &freed))
            walk->live_bytes[freed.device] -= freed.value;
        else if (type == CU_NODE_CHILD_GRAPH &&
                 DRIVER(cuGraphChildGraphNodeGetGraph)(nodes[i], &child) == CU_OK)
            walk_graph(walk, child, depth + 1);
    }
    munmap(nodes, size);
}

/* A graph needs at least the most that is live at once, taking its nodes in the order they came. */
void graphs_add(cu_handle exec, cu_handle graph)
{
    struct walk walk = {0};
    struct own_calls own = driver_begin_own_calls();
    walk_graph(&walk, graph, 0);
    driver_end_own_calls(own);
    table_clear(&walk.live);
    set_needs(exec, walk.most_bytes);
}

void graphs_forget(cu_handle exec)
{
    if (atomic_load(&any_needs))
        set_needs(exec, NULL);
}
