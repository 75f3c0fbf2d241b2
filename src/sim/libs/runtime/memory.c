/* The runtime's functions that allocate and describe memory, pools included. */
#include "sim/libs/runtime/status.h"

/* Unlike the driver, the runtime grants a request for nothing, with a null pointer. */
static CUresult grant_nothing(void *pointer)
{
    if (!pointer)
        return CUDA_ERROR_INVALID_VALUE;
    *(void **)pointer = NULL;
    return CUDA_SUCCESS;
}

cudaError_t cudaMalloc(CUdeviceptr *pointer, size_t bytes)
{
    return WITH_CONTEXT(bytes ? driver.MemAlloc(pointer, bytes) : grant_nothing(pointer));
}

cudaError_t cudaMallocPitch(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height)
{
    if (pitch)
        *pitch = 0;
    return WITH_CONTEXT(width && height ? driver.MemAllocPitch(pointer, pitch, width, height, 4)
                                        : grant_nothing(pointer));
}

FORWARD_3(cudaMallocManaged, WITH_CONTEXT, MemAllocManaged, CUdeviceptr *, size_t, unsigned)

cudaError_t cudaFree(CUdeviceptr pointer)
{
    return WITH_CONTEXT(pointer ? driver.MemFree(pointer) : CUDA_SUCCESS);
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    size_t unwanted;
    return WITH_CONTEXT(driver.MemGetInfo(free_bytes ? free_bytes : &unwanted,
                                          total_bytes ? total_bytes : &unwanted));
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    return WITH_CONTEXT(bytes ? driver.MemHostAlloc(pointer, bytes, flags)
                              : grant_nothing(pointer));
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes)
{
    return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *pointer)
{
    return WITH_CONTEXT(pointer ? driver.MemFreeHost(pointer) : CUDA_SUCCESS);
}

FORWARD_3(cudaHostRegister, WITH_CONTEXT, MemHostRegister, void *, size_t, unsigned)
FORWARD_1(cudaHostUnregister, WITH_CONTEXT, MemHostUnregister, void *)
FORWARD_3(cudaHostGetDevicePointer, WITH_CONTEXT, MemHostGetDevicePointer, CUdeviceptr *, void *,
          unsigned)

static CUresult describe_pointer(struct cudaPointerAttributes *out, void *pointer)
{
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
    };
    unsigned type = 0, managed = 0;
    /* Field by field: the structure is longer in CUDA 13 than in 12. */
    out->devicePointer = out->hostPointer = NULL;
    void *answers[] = {&type, &managed, &out->device, &out->devicePointer, &out->hostPointer};
    CUresult result = driver.PointerGetAttributes(5, asked, answers, (CUdeviceptr)pointer);
    out->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    if (out->type == cudaMemoryTypeUnregistered) {
        out->device = cudaInvalidDeviceId;
        out->hostPointer = pointer;
    }
    return result;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *out, void *pointer)
{
    return WITH_DRIVER(out ? describe_pointer(out, pointer) : CUDA_ERROR_INVALID_VALUE);
}

FORWARD_2(cudaIpcGetMemHandle, WITH_CONTEXT, IpcGetMemHandle, CUipcMemHandle *, CUdeviceptr)
FORWARD_3(cudaIpcOpenMemHandle, WITH_CONTEXT, IpcOpenMemHandle, CUdeviceptr *, CUipcMemHandle,
          unsigned)
FORWARD_1(cudaIpcCloseMemHandle, WITH_CONTEXT, IpcCloseMemHandle, CUdeviceptr)
FORWARD_2(cudaMemPoolCreate, WITH_CONTEXT, MemPoolCreate, CUmemoryPool *, const CUmemPoolProps *)
FORWARD_1(cudaMemPoolDestroy, WITH_CONTEXT, MemPoolDestroy, CUmemoryPool)
FORWARD_2(cudaMemPoolTrimTo, WITH_CONTEXT, MemPoolTrimTo, CUmemoryPool, size_t)
FORWARD_3(cudaMemPoolGetAttribute, WITH_CONTEXT, MemPoolGetAttribute, CUmemoryPool,
          CUmemPool_attribute, void *)
FORWARD_3(cudaMemPoolSetAttribute, WITH_CONTEXT, MemPoolSetAttribute, CUmemoryPool,
          CUmemPool_attribute, void *)
FORWARD_3(cudaMemPoolSetAccess, WITH_CONTEXT, MemPoolSetAccess, CUmemoryPool,
          const CUmemAccessDesc *, size_t)
FORWARD_2(cudaDeviceGetDefaultMemPool, WITH_DRIVER, DeviceGetDefaultMemPool, CUmemoryPool *, int)
FORWARD_2(cudaDeviceGetMemPool, WITH_DRIVER, DeviceGetMemPool, CUmemoryPool *, int)
FORWARD_2(cudaDeviceSetMemPool, WITH_DRIVER, DeviceSetMemPool, int, CUmemoryPool)
FORWARD_1(cudaDeviceGraphMemTrim, WITH_DRIVER, DeviceGraphMemTrim, int)
FORWARD_3(cudaDeviceGetGraphMemAttribute, WITH_DRIVER, DeviceGetGraphMemAttribute, int,
          CUgraphMem_attribute, void *)
FORWARD_3(cudaDeviceSetGraphMemAttribute, WITH_DRIVER, DeviceSetGraphMemAttribute, int,
          CUgraphMem_attribute, void *)
