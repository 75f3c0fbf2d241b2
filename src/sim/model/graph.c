#include "sim/model/graph.h"

#include <stdlib.h>

static void finish_node(struct object *object)
{
    graph_memory_unref(((CUgraphNode)object)->step.allocation);
}

static void finish_exec(struct object *object)
{
    CUgraphExec exec = (CUgraphExec)object;
    for (size_t i = 0; i < exec->step_count; i++)
        graph_memory_unref(exec->steps[i].allocation);
    free(exec->steps);
}

const struct object_type graph_node_type = {sizeof(struct CUgraphNode_st), finish_node, false};
const struct object_type graph_type = {.bytes = sizeof(struct CUgraph_st)};
const struct object_type graph_exec_type = {sizeof(struct CUgraphExec_st), finish_exec, false};

CUgraph graph_new(void)
{
    return object_new(&graph_type, NULL);
}

CUresult graph_add(CUgraph graph, struct graph_step step, CUgraphNode *node)
{
    CUgraphNode added = object_new(&graph_node_type, graph);
    added->graph = graph;
    added->step = step;
    graph->node_count++;
    return node ? PUT(node, added) : CUDA_SUCCESS;
}

CUresult graph_add_allocation(CUgraph graph, CUdevice device, uint64_t bytes, CUdeviceptr *start,
                              CUgraphNode *node)
{
    struct graph_step step = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
    TRY(graph_memory_new(device, bytes, &step.allocation));
    step.allocation->made_in = graph->object.id;
    *start = step.allocation->addresses->start;
    return graph_add(graph, step, node);
}

/* Not twice in one graph, and not elsewhere if its own graph frees it. */
CUresult graph_add_free(CUgraph graph, CUdeviceptr start, CUgraphNode *node)
{
    struct graph_allocation *allocation = graph_memory_find(start);
    REQUIRE(allocation && allocation->freed_in != graph->object.id &&
            allocation->freed_in != allocation->made_in);
    allocation->freed_in = graph->object.id;
    allocation->references++;
    return graph_add(
        graph, (struct graph_step){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .allocation = allocation},
        node);
}

CUresult graph_check_finished(CUgraph graph)
{
    REQUIRE(object_find(&graph_type, graph));
    return graph->capturing ? CUDA_ERROR_ILLEGAL_STATE : CUDA_SUCCESS;
}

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

CUresult graph_instantiate(CUgraph graph, uint64_t flags, CUgraphExec *result)
{
    TRY(graph_check_finished(graph));
    CUgraphExec exec = *result = object_new(&graph_exec_type, NULL);
    size_t index = exec->step_count = graph->node_count;
    exec->steps = object_calloc(index, sizeof *exec->steps);
    for (struct object *node = graph->object.children; node; node = node->next) {
        struct graph_step step = exec->steps[--index] = ((CUgraphNode)node)->step;
        if (step.allocation)
            step.allocation->references++;
    }
    exec->flags = flags;
    measure(exec);
    return CUDA_SUCCESS;
}

/* What an earlier launch left live already has its backing. */
CUresult graph_upload(CUgraphExec exec)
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

/* The lock is dropped for each function, so the graph is looked up again before going on. */
static void run_host_nodes(CUgraphExec exec, CUdevice device)
{
    for (size_t i = 0; object_find(&graph_exec_type, exec); i++) {
        while (i < exec->step_count && !exec->steps[i].function)
            i++;
        if (i >= exec->step_count)
            return;
        struct graph_step step = exec->steps[i];
        device_call_host(device, step.function, step.data);
    }
}

CUresult graph_launch(CUgraphExec exec, CUdevice device)
{
    struct graph_step *end = exec->steps + exec->step_count;
    bool frees_on_launch = exec->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    for (struct graph_step *step = exec->steps; step < end; step++) {
        const struct graph_allocation *allocation = step->allocation;
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            REQUIRE(frees_on_launch || !graph_memory_is_live(allocation));
        else if (allocation && allocation->freed_in != allocation->made_in)
            REQUIRE(graph_memory_is_live(allocation));
    }
    TRY(graph_upload(exec));
    for (struct graph_step *step = exec->steps; frees_on_launch && step < end; step++)
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            graph_memory_set_live(step->allocation, false);
    for (struct graph_step *step = exec->steps; step < end; step++)
        if (step->allocation)
            graph_memory_set_live(step->allocation, step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    device_run(device, exec->kernels);
    run_host_nodes(exec, device);
    return CUDA_SUCCESS;
}
