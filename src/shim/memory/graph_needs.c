#include "shim/memory/graph_needs.h"

#include "shim/base/table.h"

#include <sys/mman.h>

enum {
    MAX_NESTING = 16
};

struct walk {
    struct table live; /* address -> bytes */
    uint64_t live_bytes[LEDGER_DEVICES];
    uint64_t *most_bytes;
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

void graph_needs(cu_handle graph, uint64_t bytes[LEDGER_DEVICES])
{
    struct walk walk = {.most_bytes = bytes};
    struct own_calls own = driver_begin_own_calls();
    walk_graph(&walk, graph, 0);
    driver_end_own_calls(own);
    table_clear(&walk.live);
}
