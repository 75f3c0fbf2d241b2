/* Older and newer forms of calls that differ from the main one only in their arguments. */
#include "sim/api/entry.h"

CUresult sim_cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    return sim_cuDeviceGetUuid_v2(uuid, dev);
}

CUresult sim_cuDevicePrimaryCtxRelease(CUdevice dev)
{
    return sim_cuDevicePrimaryCtxRelease_v2(dev);
}

CUresult sim_cuDevicePrimaryCtxReset(CUdevice dev)
{
    return sim_cuDevicePrimaryCtxReset_v2(dev);
}

CUresult sim_cuDevicePrimaryCtxSetFlags(CUdevice dev, unsigned flags)
{
    return sim_cuDevicePrimaryCtxSetFlags_v2(dev, flags);
}

CUresult sim_cuCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return sim_cuCtxCreate_v2(pctx, flags, dev);
}

/* Execution affinity needs MPS, which is not there. */
CUresult sim_cuCtxCreate_v3(CUcontext *pctx, CUexecAffinityParam *paramsArray, int numParams,
                            unsigned flags, CUdevice dev)
{
    if (paramsArray && numParams)
        return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
    return sim_cuCtxCreate_v2(pctx, flags, dev);
}

#if CUDA_VERSION >= 12050
CUresult sim_cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                            CUdevice dev)
{
    CUctxCreateParams params = ctxCreateParams ? *ctxCreateParams : (CUctxCreateParams){0};
    if (params.cigParams)
        return entry_not_modelled("cuCtxCreate(graphics sharing)");
    return sim_cuCtxCreate_v3(pctx, params.execAffinityParams, params.numExecAffinityParams, flags,
                              dev);
}
#endif

CUresult sim_cuCtxDestroy(CUcontext ctx)
{
    return sim_cuCtxDestroy_v2(ctx);
}

CUresult sim_cuCtxPushCurrent(CUcontext ctx)
{
    return sim_cuCtxPushCurrent_v2(ctx);
}

CUresult sim_cuCtxPopCurrent(CUcontext *pctx)
{
    return sim_cuCtxPopCurrent_v2(pctx);
}

CUresult sim_cuStreamDestroy(CUstream hStream)
{
    return sim_cuStreamDestroy_v2(hStream);
}

CUresult sim_cuEventDestroy(CUevent hEvent)
{
    return sim_cuEventDestroy_v2(hEvent);
}

CUresult sim_cuEventElapsedTime_v2(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    return sim_cuEventElapsedTime(pMilliseconds, hStart, hEnd);
}

CUresult sim_cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    return sim_cuMemHostRegister_v2(p, bytesize, Flags);
}

/* The 32-bit interface of CUDA 2. Sizes saturate. Its pointers cannot hold an address from a
 * context with unified addressing, which all contexts here have. */

CUresult sim_cuDeviceTotalMem(unsigned *bytes, CUdevice dev)
{
    size_t wide_bytes;
    TRY(sim_cuDeviceTotalMem_v2(&wide_bytes, dev));
    return PUT(bytes, smaller(wide_bytes, UINT_MAX));
}

CUresult sim_cuMemGetInfo(unsigned *free, unsigned *total)
{
    size_t free_bytes, total_bytes;
    TRY(sim_cuMemGetInfo_v2(&free_bytes, &total_bytes));
    TRY(PUT(free, smaller(free_bytes, UINT_MAX)));
    return PUT(total, smaller(total_bytes, UINT_MAX));
}

CUresult sim_cuMemAlloc(CUdeviceptr_v1 *dptr, unsigned bytesize)
{
    REQUIRE(dptr && bytesize);
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult sim_cuMemAllocPitch(CUdeviceptr_v1 *dptr, unsigned *pPitch, unsigned WidthInBytes,
                             unsigned Height, unsigned ElementSizeBytes)
{
    REQUIRE(pPitch && Height && ElementSizeBytes);
    return sim_cuMemAlloc(dptr, WidthInBytes);
}

CUresult sim_cuMemFree(CUdeviceptr_v1 dptr)
{
    return dptr ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}
