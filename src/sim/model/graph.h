/* Graphs, whose nodes run in the order they were added, which their dependencies always allow. */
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

struct CUgraphNode_st {
    struct object object;
    CUgraph graph;
    struct graph_step step;
};

/* Its nodes are its children, newest first. */
struct CUgraph_st {
    struct object object;
    size_t node_count;
    bool capturing; /* meanwhile it cannot be destroyed or instantiated */
};

struct CUgraphExec_st {
    struct object object;
    struct graph_step *steps;
    size_t step_count;
    uint64_t flags, kernels;
    uint64_t peak_bytes[SIM_MAX_CARDS]; /* the most that a run adds to each device's live memory */
};

extern const struct object_type graph_type, graph_node_type, graph_exec_type;

CUgraph graph_new(void);

/* `node` may be NULL in these three. */
CUresult graph_add(CUgraph graph, struct graph_step step, CUgraphNode *node);
CUresult graph_add_allocation(CUgraph graph, CUdevice device, uint64_t bytes, CUdeviceptr *start,
                              CUgraphNode *node);
CUresult graph_add_free(CUgraph graph, CUdeviceptr start, CUgraphNode *node);

/* Success for a graph that exists and is not being captured. */
CUresult graph_check_finished(CUgraph graph);

CUresult graph_instantiate(CUgraph graph, uint64_t flags, CUgraphExec *result);

/* Takes the memory that a launch will need. */
CUresult graph_upload(CUgraphExec exec);

/* May wait, like lock_wait_until. */
CUresult graph_launch(CUgraphExec exec, CUdevice device);
