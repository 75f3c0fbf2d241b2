#include "shim/hooks/graphs.h"

#include "shim/account.h"
#include "shim/hooks/graph_needs.h"
#include "shim/launches.h"
#include "shim/process.h"
#include "shim/table.h"

/* Held from reading the graph memory to charging it. The driver calls under it only queue work. */
static PER_PROCESS struct lock graphs_lock;
static PER_PROCESS struct table needs; /* needs_key -> bytes, for graphs with allocation nodes */
static PER_PROCESS atomic_bool any_needs;
static PER_PROCESS uint64_t charged[LEDGER_DEVICES], requested[LEDGER_DEVICES];

static uint64_t needs_key(cu_handle exec, int device)
{
    return (uintptr_t)exec * LEDGER_DEVICES + (uint64_t)device;
}

static uint64_t read_reserved(const struct device *device, uint64_t fallback_bytes)
{
    uint64_t bytes = 0;
    int mode = driver_relax_capture();
    cu_result result =
        DRIVER(cuDeviceGetGraphMemAttribute)(device->ordinal, CU_GRAPH_RESERVED_BYTES, &bytes);
    driver_restore_capture(mode);
    return result == CU_OK ? bytes : fallback_bytes;
}

static void reread_locked(struct device *device)
{
    int index = device->index;
    uint64_t old_bytes = charged[index];
    charged[index] = read_reserved(device, old_bytes);
    shares_follow(device, old_bytes, charged[index]);
    if (!charged[index] && requested[index]) {
        account_release(device, SPACE_GRAPH, (uint64_t)index, requested[index], 0);
        requested[index] = 0;
    } else if (charged[index] != old_bytes) {
        account_announce_footprint(device);
    }
}

void graphs_reread(struct device *device)
{
    if (!atomic_load(&any_needs))
        return;
    lock_take(&graphs_lock);
    reread_locked(device);
    lock_give(&graphs_lock);
}

static cu_result upload(cu_handle exec, cu_handle stream)
{
    return driver_has_next(FN_cuGraphUpload) ? NEXT(cuGraphUpload)(exec, stream) : CU_OK;
}

static uint64_t growth_of(const struct device *device, uint64_t fallback_bytes)
{
    uint64_t old_bytes = charged[device->index];
    uint64_t bytes = read_reserved(device, old_bytes + fallback_bytes);
    return bytes > old_bytes ? bytes - old_bytes : 0;
}

static uint64_t least_growth(const struct device *device, uint64_t bytes)
{
    uint64_t held_bytes = charged[device->index];
    return bytes > held_bytes ? round_to_pages(bytes - held_bytes) : 0;
}

/* Fault rules may wait for the loader, and a constructor that it is running may want our lock. */
static cu_result begin(struct request *request, const char *api, struct device *device,
                       uint64_t bytes)
{
    bool lets_go = inject_enabled;
    if (lets_go)
        lock_give(&graphs_lock);
    cu_result result = account_begin(request, api, device, bytes);
    if (lets_go)
        lock_take(&graphs_lock);
    return result;
}

/* A launch cannot be taken back, so the graph is uploaded first: that maps its memory, and a trim
 * undoes it. Only an upload that needs more memory counts as a request. */
static cu_result back_graph(const char *api, struct device *device, uint64_t bytes, cu_handle exec,
                            cu_handle stream)
{
    int index = device->index;
    struct request request;
    cu_result result;
    if (!least_growth(device, bytes) && upload(exec, stream) == CU_OK && !growth_of(device, 0))
        return CU_OK;
    if (begin(&request, api, device, bytes))
        return CU_OUT_OF_MEMORY;
    uint64_t least_bytes = least_growth(device, bytes);
    if (!account_reserve(&request, least_bytes))
        return account_refuse(&request);
    if ((result = ACCOUNT_CALL(&request, upload(exec, stream))))
        return result;

    uint64_t growth_bytes = growth_of(device, least_bytes);
    if (growth_bytes > least_bytes && !account_reserve(&request, growth_bytes))
        return account_refuse(&request);
    request.event.bytes = growth_bytes;
    requested[index] += growth_bytes;
    charged[index] += growth_bytes;
    account_grant(&request, SPACE_GRAPH, (uint64_t)index, growth_bytes);
    return CU_OK;
}

/* Passes an upload or launch on, once the graph's memory is paid for. */
static cu_result gate(const char *api, cuGraphLaunch_type *next, cu_handle exec, cu_handle stream,
                      bool per_thread)
{
    cu_handle real_stream = driver_stream(stream, per_thread);
    if (!atomic_load(&any_needs) || driver_is_capturing(real_stream))
        return next(exec, stream);

    cu_result result = CU_OK;
    uint64_t involved = 0;
    account_before_lock();
    lock_take(&graphs_lock);
    for (int i = 0; i < device_count() && result == CU_OK; i++) {
        const struct entry *need = table_find(&needs, needs_key(exec, i));
        if (!need)
            continue;
        involved |= UINT64_C(1) << i;
        result = back_graph(api, &devices[i], need->value, exec, real_stream);
    }
    if (!involved) {
        lock_give(&graphs_lock);
        return next(exec, stream);
    }
    if (result == CU_OK)
        result = next(exec, stream);
    for (int i = 0; involved >> i; i++) {
        if (!(involved >> i & 1))
            continue;
        if (result == CU_OUT_OF_MEMORY && growth_of(&devices[i], 0)) {
            int mode = driver_relax_capture();
            DRIVER(cuDeviceGraphMemTrim)(devices[i].ordinal);
            driver_restore_capture(mode);
        }
        reread_locked(&devices[i]);
        if (result == CU_OK)
            shares_raise_peaks(&devices[i]);
    }
    lock_give(&graphs_lock);
    return result;
}

cu_result hook_cuGraphUpload(cu_handle exec, cu_handle stream)
{
    return gate("cuGraphUpload", NEXT(cuGraphUpload), exec, stream, false);
}

cu_result hook_cuGraphUpload_ptsz(cu_handle exec, cu_handle stream)
{
    return gate("cuGraphUpload", NEXT(cuGraphUpload_ptsz), exec, stream, true);
}

static cu_result launch(cuGraphLaunch_type *next, cu_handle exec, cu_handle stream, bool per_thread)
{
    launches_record((uintptr_t)exec << 1 | 1, stream, per_thread);
    return gate("cuGraphLaunch", next, exec, stream, per_thread);
}

cu_result hook_cuGraphLaunch(cu_handle exec, cu_handle stream)
{
    return launch(NEXT(cuGraphLaunch), exec, stream, false);
}

cu_result hook_cuGraphLaunch_ptsz(cu_handle exec, cu_handle stream)
{
    return launch(NEXT(cuGraphLaunch_ptsz), exec, stream, true);
}

/* With `bytes` NULL, forgets the executable graph. */
static void set_needs(cu_handle exec, const uint64_t *bytes)
{
    lock_take(&graphs_lock);
    for (int i = 0; i < device_count(); i++) {
        struct entry need = {.key = needs_key(exec, i), .value = bytes ? bytes[i] : 0};
        if (!need.value)
            table_take(&needs, need.key, &need);
        else if (table_put(&needs, need))
            atomic_store(&any_needs, true);
    }
    lock_give(&graphs_lock);
}

static cu_result instantiated(cu_result result, const cu_handle *exec, cu_handle graph)
{
    if (result == CU_OK) {
        uint64_t bytes[LEDGER_DEVICES] = {0};
        graph_needs(graph, bytes);
        set_needs(*exec, bytes);
    }
    return result;
}

cu_result hook_cuGraphInstantiate(cu_handle *exec, cu_handle graph, cu_handle *failed_node,
                                  char *log, size_t log_size)
{
    return instantiated(NEXT(cuGraphInstantiate)(exec, graph, failed_node, log, log_size), exec,
                        graph);
}

cu_result hook_cuGraphInstantiate_v2(cu_handle *exec, cu_handle graph, cu_handle *failed_node,
                                     char *log, size_t log_size)
{
    return instantiated(NEXT(cuGraphInstantiate_v2)(exec, graph, failed_node, log, log_size), exec,
                        graph);
}

cu_result hook_cuGraphInstantiateWithFlags(cu_handle *exec, cu_handle graph,
                                           unsigned long long flags)
{
    return instantiated(NEXT(cuGraphInstantiateWithFlags)(exec, graph, flags), exec, graph);
}

/* An upload asked for here is made a call of its own, so that it passes the gate. */
static cu_result instantiate_with(cuGraphInstantiateWithParams_type *next, cu_handle *exec,
                                  cu_handle graph, struct cu_instantiation *options,
                                  bool per_thread)
{
    if (!options || !(options->flags & CU_INSTANTIATE_UPLOAD))
        return instantiated(next(exec, graph, options), exec, graph);
    options->flags &= ~(uint64_t)CU_INSTANTIATE_UPLOAD;
    cu_result result = instantiated(next(exec, graph, options), exec, graph);
    options->flags |= CU_INSTANTIATE_UPLOAD;
    if (result != CU_OK)
        return result;
    result = gate("cuGraphInstantiateWithParams", NEXT(cuGraphUpload), *exec,
                  driver_stream(options->upload_stream, per_thread), false);
    if (result != CU_OK) {
        hook_cuGraphExecDestroy(*exec);
        *exec = NULL;
        options->result = CU_INSTANTIATE_ERROR;
    }
    return result;
}

cu_result hook_cuGraphInstantiateWithParams(cu_handle *exec, cu_handle graph,
                                            struct cu_instantiation *options)
{
    return instantiate_with(NEXT(cuGraphInstantiateWithParams), exec, graph, options, false);
}

cu_result hook_cuGraphInstantiateWithParams_ptsz(cu_handle *exec, cu_handle graph,
                                                 struct cu_instantiation *options)
{
    return instantiate_with(NEXT(cuGraphInstantiateWithParams_ptsz), exec, graph, options, true);
}

cu_result hook_cuGraphExecDestroy(cu_handle exec)
{
    if (atomic_load(&any_needs))
        set_needs(exec, NULL);
    return NEXT(cuGraphExecDestroy)(exec);
}

cu_result hook_cuDeviceGraphMemTrim(cu_device ordinal)
{
    cu_result result = NEXT(cuDeviceGraphMemTrim)(ordinal);
    struct device *device = device_for_ordinal(ordinal);
    if (device)
        graphs_reread(device);
    return result;
}
