/* Executable graphs: instantiating, uploading and launching. */
#include "sim/model/graph.h"
#include "sim/api/entry.h"
#include "sim/model/stream.h"

#include <stdlib.h>

struct CUgraphExec_st {
    struct object object;
    struct graph_step *steps;
    size_t step_count;
    uint64_t flags, kernels;
    uint64_t peak_bytes[SIM_MAX_CARDS]; /* the most that a run adds to each device's live memory */
};

static void finish_exec(struct object *object)
{
    CUgraphExec exec = (CUgraphExec)object;
    for (size_t i = 0; i < exec->step_count; i++)
        graph_memory_unref(exec->steps[i].allocation);
    free(exec->steps);
}

static const struct object_type exec_type = {sizeof(struct CUgraphExec_st), finish_exec, false};

static void measure(CUgraphExec exec)
{
    uint64_t live_bytes[SIM_MAX_CARDS] = {0};
    for (struct graph_step *step = exec->steps; step < exec->steps + exec->step_count; step++) {
        const struct graph_allocation *allocation = step->allocation;
        exec->kernels += step->type == CU_GRAPH_NODE_TYPE_KERNEL;
        if (!allocation)
            continue;
        CUdevice device = allocation->device;
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            live_bytes[device] += graph_memory_footprint(allocation);
        else if (allocation->freed_in == allocation->made_in)
            live_bytes[device] -= graph_memory_footprint(allocation);
        exec->peak_bytes[device] = larger(exec->peak_bytes[device], live_bytes[device]);
    }
}

CUresult sim_cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                         unsigned long long flags)
{
    struct graph_step *steps;
    size_t count;
    REQUIRE(phGraphExec && flags < 16 && !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD));
    TRY(graph_copy_steps(hGraph, &steps, &count));
    CUgraphExec exec = *phGraphExec = object_new(&exec_type, NULL);
    exec->steps = steps;
    exec->step_count = count;
    exec->flags = flags;
    measure(exec);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphInstantiate_v2(CUgraphExec *phGraphExec, CUgraph hGraph,
                                   CUgraphNode *phErrorNode, char *logBuffer, size_t bufferSize)
{
    if (phErrorNode)
        *phErrorNode = NULL;
    if (logBuffer && bufferSize)
        *logBuffer = '\0';
    return sim_cuGraphInstantiateWithFlags(phGraphExec, hGraph, 0);
}

CUresult sim_cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, CUgraphNode *phErrorNode,
                                char *logBuffer, size_t bufferSize)
{
    return sim_cuGraphInstantiate_v2(phGraphExec, hGraph, phErrorNode, logBuffer, bufferSize);
}

CUresult sim_cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    return object_destroy_checked(&exec_type, hGraphExec, CUDA_ERROR_INVALID_VALUE);
}

CUresult sim_cuGraphExecGetFlags(CUgraphExec hGraphExec, cuuint64_t *flags)
{
    REQUIRE(object_find(&exec_type, hGraphExec));
    return PUT(flags, hGraphExec->flags);
}

static CUresult prepare(CUgraphExec exec, CUstream *stream)
{
    REQUIRE(object_find(&exec_type, exec));
    TRY(stream_for_work(*stream, stream));
    return (*stream)->capture ? entry_not_modelled("cuGraphLaunch(into a capture)") : CUDA_SUCCESS;
}

/* What an earlier launch left live already has its backing. */
static CUresult reserve(CUgraphExec exec)
{
    uint64_t live_bytes[SIM_MAX_CARDS] = {0};
    for (struct graph_step *step = exec->steps; step < exec->steps + exec->step_count; step++)
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && graph_memory_is_live(step->allocation))
            live_bytes[step->allocation->device] += graph_memory_footprint(step->allocation);
    for (CUdevice device = 0; device < SIM_MAX_CARDS; device++)
        if (exec->peak_bytes[device] > live_bytes[device])
            TRY(graph_memory_reserve(device, exec->peak_bytes[device] - live_bytes[device]));
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphUpload(CUgraphExec hGraph, CUstream hStream)
{
    TRY(prepare(hGraph, &hStream));
    return reserve(hGraph);
}

CUresult sim_cuGraphInstantiateWithParams(CUgraphExec *phGraphExec, CUgraph hGraph,
                                          CUDA_GRAPH_INSTANTIATE_PARAMS *instantiateParams)
{
    REQUIRE(instantiateParams);
    uint64_t upload = instantiateParams->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    instantiateParams->hErrNode_out = NULL;
    instantiateParams->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    TRY(sim_cuGraphInstantiateWithFlags(phGraphExec, hGraph, instantiateParams->flags ^ upload));
    CUresult result =
        upload ? sim_cuGraphUpload(*phGraphExec, instantiateParams->hUploadStream) : CUDA_SUCCESS;
    if (result) {
        object_destroy(*phGraphExec);
        *phGraphExec = NULL;
    } else {
        instantiateParams->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    }
    return result;
}

/* The lock is dropped for each function, so the graph is looked up again before going on. */
static void run_host_nodes(CUgraphExec exec, CUdevice device)
{
    for (size_t i = 0; object_find(&exec_type, exec); i++) {
        while (i < exec->step_count && !exec->steps[i].function)
            i++;
        if (i >= exec->step_count)
            return;
        struct graph_step step = exec->steps[i];
        stream_call_host(device, step.function, step.data);
    }
}

CUresult sim_cuGraphLaunch(CUgraphExec hGraph, CUstream hStream)
{
    TRY(prepare(hGraph, &hStream));
    struct graph_step *end = hGraph->steps + hGraph->step_count;
    bool frees_on_launch = hGraph->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    for (struct graph_step *step = hGraph->steps; step < end; step++) {
        const struct graph_allocation *allocation = step->allocation;
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            REQUIRE(frees_on_launch || !graph_memory_is_live(allocation));
        else if (allocation && allocation->freed_in != allocation->made_in)
            REQUIRE(graph_memory_is_live(allocation));
    }
    TRY(reserve(hGraph));
    for (struct graph_step *step = hGraph->steps; frees_on_launch && step < end; step++)
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            graph_memory_set_live(step->allocation, false);
    for (struct graph_step *step = hGraph->steps; step < end; step++)
        if (step->allocation)
            graph_memory_set_live(step->allocation, step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    CUdevice device = hStream->context->device;
    device_run(device, hGraph->kernels);
    run_host_nodes(hGraph, device);
    return CUDA_SUCCESS;
}
