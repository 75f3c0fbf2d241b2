#include "sim/model/region.h"

#include "sim/api/entry.h"
#include "sim/model/uploads.h"

#include <string.h>

static struct tree_node *regions;

static void finish_region(struct object *object)
{
    struct region *region = (struct region *)object;
    tree_remove(&regions, &region->by_address);
    uploads_forget(region->by_address.key, region->bytes);
    if (region->extent)
        heap_give(region->extent);
    if (region->release)
        region->release(region);
}

static const struct object_type region_type = {sizeof(struct region), finish_region, true};

struct region *region_add(uint64_t start, struct region fields)
{
    struct region *region = object_new(&region_type, fields.context);
    fields.object = region->object;
    *region = fields;
    tree_insert(&regions, &region->by_address, start);
    return region;
}

CUresult region_allocate(struct heap *heap, struct region fields, CUdeviceptr *start)
{
    REQUIRE(start && fields.bytes);
    TRY(heap_take(heap, fields.bytes, &fields.extent));
    fields.host_access = heap->host_access;
    *start = region_add(fields.extent->start, fields)->by_address.key;
    return CUDA_SUCCESS;
}

static struct region *at_or_before(uint64_t address)
{
    struct tree_node *node = tree_at_most(regions, address);
    return node ? CONTAINER(node, struct region, by_address) : NULL;
}

struct region *region_holding(uint64_t address)
{
    struct region *region = at_or_before(address);
    return region && address < region_end(region) ? region : NULL;
}

struct region *region_starting(uint64_t address)
{
    struct tree_node *node = tree_find(regions, address);
    return node ? CONTAINER(node, struct region, by_address) : NULL;
}

bool region_overlaps(uint64_t start, uint64_t bytes)
{
    struct region *region = at_or_before(start + bytes - 1);
    return region && region_end(region) > start;
}

struct region *region_covering(uint64_t start, uint64_t bytes)
{
    struct region *first = region_holding(start), *last = first;
    while (last && region_end(last) - start < bytes) {
        last = region_starting(region_end(last));
        if (last && (last->kind != REGION_MAPPING || first->kind != REGION_MAPPING))
            return NULL;
    }
    return last ? first : NULL;
}

CUresult sim_cuMemGetAddressRange_v2(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    struct region *region = region_holding(dptr);
    if (!region)
        return CUDA_ERROR_NOT_FOUND;
    if (pbase)
        *pbase = region->by_address.key;
    if (psize)
        *psize = region->bytes;
    return CUDA_SUCCESS;
}

#define P(name) CU_POINTER_ATTRIBUTE_##name

/* `region` is NULL for memory that CUDA does not know, whose attributes are all empty. */
static CUresult get_attribute(void *data, CUpointer_attribute attribute,
                              const struct region *region, uint64_t address)
{
    static const struct region unknown = {.device = CU_DEVICE_INVALID};
    const struct region *r = region ? region : &unknown;
    bool on_host = r->device == DEVICE_HOST;
    switch (attribute) {
    case P(CONTEXT):
        return PUT((CUcontext *)data, r->context);
    case P(MEMORY_TYPE):
        return PUT((unsigned *)data, !region   ? 0
                                     : on_host ? CU_MEMORYTYPE_HOST
                                               : CU_MEMORYTYPE_DEVICE);
    case P(DEVICE_POINTER):
        return PUT((CUdeviceptr *)data, region ? address : 0);
    case P(HOST_POINTER):
        return PUT((void **)data, r->host_access ? (void *)address : NULL);
    case P(DEVICE_ORDINAL):
        return PUT((int *)data, !on_host ? r->device : r->context ? r->context->device : 0);
    case P(BUFFER_ID):
        return PUT((unsigned long long *)data, r->object.id);
    case P(IS_MANAGED):
        return PUT((unsigned *)data, r->kind == REGION_MANAGED);
    case P(MAPPED):
        return PUT((unsigned *)data, region != NULL);
    case P(IS_LEGACY_CUDA_IPC_CAPABLE):
        return PUT((unsigned *)data, region && r->kind == REGION_LINEAR);
    case P(SYNC_MEMOPS):
    case P(IS_GPU_DIRECT_RDMA_CAPABLE):
        return PUT((unsigned *)data, 0);
    case P(RANGE_START_ADDR):
        return PUT((CUdeviceptr *)data, r->by_address.key);
    case P(RANGE_SIZE):
        return PUT((size_t *)data, r->bytes);
    case P(MEMPOOL_HANDLE):
        return PUT((void **)data, r->kind == REGION_POOL ? r->source : NULL);
    default:
        return entry_not_modelled("cuPointerGetAttribute(this attribute)");
    }
}

CUresult sim_cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    struct region *region = region_holding(ptr);
    REQUIRE(region && (attribute != P(HOST_POINTER) || region->host_access));
    return get_attribute(data, attribute, region, ptr);
}

CUresult sim_cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                    void **data, CUdeviceptr ptr)
{
    REQUIRE(attributes && data);
    for (unsigned i = 0; i < numAttributes; i++)
        TRY(get_attribute(data[i], attributes[i], region_holding(ptr), ptr));
    return CUDA_SUCCESS;
}
