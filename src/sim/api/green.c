/* Green contexts: a share of a device's SMs, and a reference to its primary context. */
#include "sim/api/entry.h"
#include "sim/model/stream.h"

#if CUDA_VERSION >= 12040

struct CUdevResourceDesc_st {
    struct object object;
    unsigned sm_count;
};

struct CUgreenCtx_st {
    struct object object;
    CUcontext alias;
    unsigned sm_count;
};

static const struct object_type description_type = {.bytes = sizeof(struct CUdevResourceDesc_st)};
static const struct object_type green_type = {.bytes = sizeof(struct CUgreenCtx_st)};

/* The documented granularity and minimum of a partition. */
static unsigned sm_step(void)
{
    return settings_get()->major >= 9 ? 8 : 2;
}

static unsigned least_sms(void)
{
    return settings_get()->major == 8 ? 4 : sm_step();
}

static CUresult describe(CUdevResource *resource, CUdevResourceType type, unsigned sm_count)
{
    REQUIRE(resource);
    if (type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_RESOURCE_TYPE;
    *resource = (CUdevResource){.type = type, .sm.smCount = sm_count};
#if CUDA_VERSION >= 13000
    resource->sm.minSmPartitionSize = least_sms();
    resource->sm.smCoscheduledAlignment = sm_step();
#endif
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceGetDevResource(CUdevice device, CUdevResource *resource,
                                    CUdevResourceType type)
{
    TRY(device_check(device));
    return describe(resource, type, settings_get()->sm_count);
}

CUresult sim_cuGreenCtxGetDevResource(CUgreenCtx hCtx, CUdevResource *resource,
                                      CUdevResourceType type)
{
    REQUIRE(object_find(&green_type, hCtx));
    return describe(resource, type, hCtx->sm_count);
}

CUresult sim_cuDevSmResourceSplitByCount(CUdevResource *result, unsigned *nbGroups,
                                         const CUdevResource *input, CUdevResource *remaining,
                                         unsigned useFlags, unsigned minCount)
{
    (void)useFlags;
    REQUIRE(nbGroups && input && input->type == CU_DEV_RESOURCE_TYPE_SM &&
            minCount <= input->sm.smCount);
    unsigned total = input->sm.smCount, each = round_up(larger(minCount, least_sms()), sm_step());
    *nbGroups = result ? smaller(*nbGroups, total / each) : total / each;
    for (unsigned i = 0; result && i < *nbGroups; i++)
        describe(&result[i], CU_DEV_RESOURCE_TYPE_SM, each);
    return remaining ? describe(remaining, CU_DEV_RESOURCE_TYPE_SM, total - *nbGroups * each)
                     : CUDA_SUCCESS;
}

CUresult sim_cuDevResourceGenerateDesc(CUdevResourceDesc *phDesc, CUdevResource *resources,
                                       unsigned nbResources)
{
    REQUIRE(phDesc && resources && nbResources);
    unsigned sm_count = 0;
    for (unsigned i = 0; i < nbResources; i++) {
        if (resources[i].type != CU_DEV_RESOURCE_TYPE_SM)
            return CUDA_ERROR_INVALID_RESOURCE_TYPE;
        sm_count += resources[i].sm.smCount;
    }
    *phDesc = object_new(&description_type, NULL);
    (*phDesc)->sm_count = sm_count;
    return CUDA_SUCCESS;
}

CUresult sim_cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev,
                              unsigned flags)
{
    CUcontext primary;
    REQUIRE(phCtx && object_find(&description_type, desc) && flags == CU_GREEN_CTX_DEFAULT_STREAM);
    TRY(sim_cuDevicePrimaryCtxRetain(&primary, dev));
    *phCtx = object_new(&green_type, NULL);
    (*phCtx)->alias = context_new_alias(primary);
    (*phCtx)->sm_count = desc->sm_count;
    return CUDA_SUCCESS;
}

CUresult sim_cuGreenCtxDestroy(CUgreenCtx hCtx)
{
    if (!object_find(&green_type, hCtx))
        return CUDA_ERROR_INVALID_CONTEXT;
    CUdevice device = hCtx->alias->device;
    hCtx->alias->active = false;
    object_destroy(hCtx);
    return sim_cuDevicePrimaryCtxRelease_v2(device);
}

CUresult sim_cuCtxFromGreenCtx(CUcontext *pContext, CUgreenCtx hCtx)
{
    REQUIRE(object_find(&green_type, hCtx));
    return PUT(pContext, hCtx->alias);
}

CUresult sim_cuGreenCtxStreamCreate(CUstream *phStream, CUgreenCtx greenCtx, unsigned flags,
                                    int priority)
{
    REQUIRE(object_find(&green_type, greenCtx) && flags == CU_STREAM_NON_BLOCKING);
    TRY(context_check(greenCtx->alias->primary));
    return stream_create(greenCtx->alias->primary, flags, priority, phStream);
}

#endif
