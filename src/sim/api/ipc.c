/* Linear memory opened from another process: addresses here, and memory only there. */
#include "sim/api/entry.h"
#include "sim/base/clock.h"
#include "sim/model/context.h"
#include "sim/model/region.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HANDLE_FORMAT 0x314350495342 /* "BSIPC1" */

struct handle {
    uint64_t format, process, buffer_id, bytes, card;
};
_Static_assert(sizeof(struct handle) <= sizeof(CUipcMemHandle), "must fit in the public handle");

struct opened {
    struct tree_node by_origin;
    struct region *region;
};

static struct tree_node *opened_handles;

/* A PID alone would repeat between PID namespaces. */
static uint64_t this_process(void)
{
    static uint64_t token;
    if (!token)
        token = clock_now_ns() << 22 | getpid();
    return token;
}

CUresult sim_cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    struct region *region = region_holding(dptr);
    REQUIRE(pHandle && region && region->kind == REGION_LINEAR);
    struct handle handle = {HANDLE_FORMAT, this_process(), region->object.id, region->bytes,
                            device_card(region->device)};
    memset(pHandle, 0, sizeof *pHandle);
    memcpy(pHandle, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

static void release_region(struct region *region)
{
    tree_remove(&opened_handles, region->source);
    free(region->source);
}

CUresult sim_cuIpcOpenMemHandle_v2(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    struct handle origin;
    memcpy(&origin, &handle, sizeof origin);
    REQUIRE(pdptr && origin.format == HANDLE_FORMAT && Flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    if (origin.process == this_process())
        return CUDA_ERROR_INVALID_CONTEXT;
    CUcontext context = context_current();
    uint64_t key = (origin.process * 0x9e3779b97f4a7c15 + origin.buffer_id) * 0x100000001b3 +
                   context->object.id;
    struct opened *opened = (struct opened *)tree_find(opened_handles, key);
    if (!opened) {
        CUdevice device = device_of_card((int)origin.card);
        TRY(device_check(device));
        struct region fields = {.kind = REGION_IPC,
                                .bytes = origin.bytes,
                                .device = device,
                                .context = context,
                                .release = release_region};
        TRY(region_allocate(&heap_of_addresses, fields, pdptr));
        opened = object_calloc(1, sizeof *opened);
        opened->region = region_starting(*pdptr);
        opened->region->source = opened;
        tree_insert(&opened_handles, &opened->by_origin, key);
    }
    opened->region->flags++;
    return PUT(pdptr, opened->region->by_address.key);
}
SAME_AS(cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2);

CUresult sim_cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    struct region *region = region_starting(dptr);
    REQUIRE(region && region->kind == REGION_IPC);
    if (!--region->flags)
        object_destroy(region);
    return CUDA_SUCCESS;
}
