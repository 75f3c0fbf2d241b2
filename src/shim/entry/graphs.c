/* The life of an executable graph: instantiation, upload, launch and its end. */
#include "shim/memory/graphs.h"
#include "shim/entry/exports.h"
#include "shim/entry/launches.h"

cu_result hook_cuGraphUpload(cu_handle exec, cu_handle stream)
{
    return graphs_gate("cuGraphUpload", NEXT(cuGraphUpload), exec, stream, false);
}

cu_result hook_cuGraphUpload_ptsz(cu_handle exec, cu_handle stream)
{
    return graphs_gate("cuGraphUpload", NEXT(cuGraphUpload_ptsz), exec, stream, true);
}

static cu_result launch(cuGraphLaunch_type *next, cu_handle exec, cu_handle stream, bool per_thread)
{
    launches_record((uintptr_t)exec << 1 | 1, stream, per_thread);
    return graphs_gate("cuGraphLaunch", next, exec, stream, per_thread);
}

cu_result hook_cuGraphLaunch(cu_handle exec, cu_handle stream)
{
    return launch(NEXT(cuGraphLaunch), exec, stream, false);
}

cu_result hook_cuGraphLaunch_ptsz(cu_handle exec, cu_handle stream)
{
    return launch(NEXT(cuGraphLaunch_ptsz), exec, stream, true);
}

static cu_result instantiated(cu_result result, const cu_handle *exec, cu_handle graph)
{
    if (result == CU_OK)
        graphs_add(*exec, graph);
    return result;
}

#define NEW_GRAPH_HOOK(symbol, base, version, stream, parameters, arguments) \
    DEFINE_HOOK(symbol, parameters, instantiated(NEXT(symbol) arguments, exec, graph))
NEW_GRAPH_HOOKS(NEW_GRAPH_HOOK)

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
    result = graphs_gate("cuGraphInstantiateWithParams", NEXT(cuGraphUpload), *exec,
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
    graphs_forget(exec);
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
