#include "sim/model/graph.h"

#include "sim/api/entry.h"
#include "sim/api/launch.h"

struct CUgraphNode_st {
    struct object object;
    CUgraph graph;
    struct graph_step step;
};

/* Its nodes are its children, newest first. */
struct CUgraph_st {
    struct object object;
    size_t node_count;
    bool capturing;
};

static void finish_node(struct object *object)
{
    graph_memory_unref(((CUgraphNode)object)->step.allocation);
}

static const struct object_type node_type = {sizeof(struct CUgraphNode_st), finish_node, false};
static const struct object_type graph_type = {.bytes = sizeof(struct CUgraph_st)};

CUgraph graph_new(void)
{
    return object_new(&graph_type, NULL);
}

void graph_set_capturing(CUgraph graph, bool capturing)
{
    graph->capturing = capturing;
}

CUresult graph_add(CUgraph graph, struct graph_step step, CUgraphNode *node)
{
    CUgraphNode added = object_new(&node_type, graph);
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

static CUresult check_finished(CUgraph graph)
{
    REQUIRE(object_find(&graph_type, graph));
    return graph->capturing ? CUDA_ERROR_ILLEGAL_STATE : CUDA_SUCCESS;
}

CUresult graph_copy_steps(CUgraph graph, struct graph_step **steps, size_t *count)
{
    TRY(check_finished(graph));
    size_t index = *count = graph->node_count;
    *steps = object_calloc(*count, sizeof **steps);
    for (struct object *node = graph->object.children; node; node = node->next) {
        struct graph_step step = (*steps)[--index] = ((CUgraphNode)node)->step;
        if (step.allocation)
            step.allocation->references++;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphCreate(CUgraph *phGraph, unsigned flags)
{
    REQUIRE(!flags);
    return PUT(phGraph, graph_new());
}

CUresult sim_cuGraphDestroy(CUgraph hGraph)
{
    TRY(check_finished(hGraph));
    object_destroy(hGraph);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes)
{
    REQUIRE(object_find(&graph_type, hGraph) && numNodes);
    size_t index = hGraph->node_count;
    if (!nodes)
        return PUT(numNodes, index);
    for (size_t spare = index; spare < *numNodes; spare++)
        nodes[spare] = NULL;
    for (struct object *node = hGraph->object.children; node; node = node->next)
        if (--index < *numNodes)
            nodes[index] = (CUgraphNode)node;
    return PUT(numNodes, smaller(*numNodes, hGraph->node_count));
}

CUresult sim_cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type)
{
    REQUIRE(object_find(&node_type, hNode));
    return PUT(type, hNode->step.type);
}

static CUresult check_place(const CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count)
{
    REQUIRE(node && object_find(&graph_type, graph) && (dependencies || !count));
    for (size_t i = 0; i < count; i++)
        REQUIRE(object_find(&node_type, dependencies[i]) && dependencies[i]->graph == graph);
    return CUDA_SUCCESS;
}

/* Every call that adds a node starts with these parameters. */
#define PLACE                                                                  \
    CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies, \
        size_t numDependencies
#define CHECK_PLACE() TRY(check_place(phGraphNode, hGraph, dependencies, numDependencies))
#define ADD(kind, ...)                                                                     \
    graph_add(hGraph, (struct graph_step){.type = CU_GRAPH_NODE_TYPE_##kind, __VA_ARGS__}, \
              phGraphNode)

CUresult sim_cuGraphAddEmptyNode(PLACE)
{
    CHECK_PLACE();
    return ADD(EMPTY, );
}

CUresult sim_cuGraphAddKernelNode(PLACE, const CUDA_KERNEL_NODE_PARAMS_v1 *nodeParams)
{
    CHECK_PLACE();
    REQUIRE(nodeParams);
    CUlaunchConfig config = {nodeParams->gridDimX,
                             nodeParams->gridDimY,
                             nodeParams->gridDimZ,
                             nodeParams->blockDimX,
                             nodeParams->blockDimY,
                             nodeParams->blockDimZ,
                             nodeParams->sharedMemBytes,
                             NULL,
                             NULL,
                             0};
    TRY(launch_check(&config, nodeParams->func));
    return ADD(KERNEL, );
}

CUresult sim_cuGraphAddKernelNode_v2(PLACE, const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    REQUIRE(nodeParams);
    CUDA_KERNEL_NODE_PARAMS_v1 params; /* each version begins with the one before */
    __builtin_memcpy(&params, nodeParams, sizeof params);
    if (!params.func)
        params.func = (CUfunction)nodeParams->kern;
    return sim_cuGraphAddKernelNode(phGraphNode, hGraph, dependencies, numDependencies, &params);
}

CUresult sim_cuGraphAddMemcpyNode(PLACE, const CUDA_MEMCPY3D *copyParams, CUcontext ctx)
{
    CHECK_PLACE();
    REQUIRE(copyParams && ctx);
    return ADD(MEMCPY, );
}

CUresult sim_cuGraphAddMemsetNode(PLACE, const CUDA_MEMSET_NODE_PARAMS *memsetParams, CUcontext ctx)
{
    CHECK_PLACE();
    REQUIRE(memsetParams && ctx);
    return ADD(MEMSET, );
}

CUresult sim_cuGraphAddHostNode(PLACE, const CUDA_HOST_NODE_PARAMS *nodeParams)
{
    CHECK_PLACE();
    REQUIRE(nodeParams && nodeParams->fn);
    return ADD(HOST, .function = nodeParams->fn, .data = nodeParams->userData);
}

CUresult sim_cuGraphAddMemAllocNode(PLACE, CUDA_MEM_ALLOC_NODE_PARAMS *nodeParams)
{
    CUdevice device;
    CHECK_PLACE();
    REQUIRE(nodeParams && nodeParams->poolProps.allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
            !nodeParams->poolProps.handleTypes);
    TRY(device_at(&nodeParams->poolProps.location, &device));
    return graph_add_allocation(hGraph, device, nodeParams->bytesize, &nodeParams->dptr,
                                phGraphNode);
}

CUresult sim_cuGraphAddMemFreeNode(PLACE, CUdeviceptr dptr)
{
    CHECK_PLACE();
    return graph_add_free(hGraph, dptr, phGraphNode);
}

CUresult sim_cuGraphMemAllocNodeGetParams(CUgraphNode hNode, CUDA_MEM_ALLOC_NODE_PARAMS *params_out)
{
    REQUIRE(object_find(&node_type, hNode) && hNode->step.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    const struct graph_allocation *allocation = hNode->step.allocation;
    CUDA_MEM_ALLOC_NODE_PARAMS params = {
        .poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .poolProps.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = allocation->device},
        .bytesize = allocation->bytes,
        .dptr = allocation->addresses->start,
    };
    return PUT(params_out, params);
}

CUresult sim_cuGraphMemFreeNodeGetParams(CUgraphNode hNode, CUdeviceptr *dptr_out)
{
    REQUIRE(object_find(&node_type, hNode) && hNode->step.type == CU_GRAPH_NODE_TYPE_MEM_FREE);
    return PUT(dptr_out, hNode->step.allocation->addresses->start);
}

#if CUDA_VERSION >= 12020
CUresult sim_cuGraphAddNode(PLACE, CUgraphNodeParams *nodeParams)
{
    CHECK_PLACE();
    REQUIRE(nodeParams);
    /* The general form's structures are laid out as those of the single calls. */
    void *params = nodeParams->reserved1;
    switch (nodeParams->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return sim_cuGraphAddKernelNode_v2(phGraphNode, hGraph, NULL, 0, params);
    case CU_GRAPH_NODE_TYPE_HOST:
        return sim_cuGraphAddHostNode(phGraphNode, hGraph, NULL, 0, params);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return sim_cuGraphAddMemAllocNode(phGraphNode, hGraph, NULL, 0, params);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return graph_add_free(hGraph, nodeParams->free.dptr, phGraphNode);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return graph_add(hGraph, (struct graph_step){.type = nodeParams->type}, phGraphNode);
    default:
        return entry_not_modelled("cuGraphAddNode(this node type)");
    }
}
#endif

#if CUDA_VERSION >= 12030
CUresult sim_cuGraphAddNode_v2(CUgraphNode *phGraphNode, CUgraph hGraph,
                               const CUgraphNode *dependencies,
                               const CUgraphEdgeData *dependencyData, size_t numDependencies,
                               CUgraphNodeParams *nodeParams)
{
    (void)dependencyData;
    return sim_cuGraphAddNode(phGraphNode, hGraph, dependencies, numDependencies, nodeParams);
}
#endif
