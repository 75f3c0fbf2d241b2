/* Graphs. Nodes run in the order they were added, which their dependencies always allow. */
#pragma once

#include "sim/base/object.h"
#include "sim/model/graph_memory.h"

/* What a node does when it runs. */
struct graph_step {
    CUgraphNodeType type;
    struct graph_allocation *allocation; /* for allocation and free nodes */
    CUhostFn function;                   /* for host nodes */
    void *data;
};

CUgraph graph_new(void);

/* A graph cannot be destroyed or instantiated while it is being captured. */
void graph_set_capturing(CUgraph graph, bool capturing);

/* `node` may be NULL in these three. */
CUresult graph_add(CUgraph graph, struct graph_step step, CUgraphNode *node);
CUresult graph_add_allocation(CUgraph graph, CUdevice device, uint64_t bytes, CUdeviceptr *start,
                              CUgraphNode *node);
CUresult graph_add_free(CUgraph graph, CUdeviceptr start, CUgraphNode *node);

/* A copy of the steps for an executable graph, which must unref their allocations and free it. */
CUresult graph_copy_steps(CUgraph graph, struct graph_step **steps, size_t *count);
