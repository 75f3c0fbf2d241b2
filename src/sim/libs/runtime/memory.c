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

cudaError_t cudaMallocManaged(CUdeviceptr *pointer, size_t bytes, unsigned flags)
{
    return WITH_CONTEXT(driver.MemAllocManaged(pointer, bytes, flags));
}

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

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags)
{
    return WITH_CONTEXT(driver.MemHostRegister(pointer, bytes, flags));
}

cudaError_t cudaHostUnregister(void *pointer)
{
    return WITH_CONTEXT(driver.MemHostUnregister(pointer));
}

cudaError_t cudaHostGetDevicePointer(CUdeviceptr *on_device, void *on_host, unsigned flags)
{
    return WITH_CONTEXT(driver.MemHostGetDevicePointer(on_device, on_host, flags));
}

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

cudaError_t cudaIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr pointer)
{
    return WITH_CONTEXT(driver.IpcGetMemHandle(handle, pointer));
}

cudaError_t cudaIpcOpenMemHandle(CUdeviceptr *pointer, CUipcMemHandle handle, unsigned flags)
{
    return WITH_CONTEXT(driver.IpcOpenMemHandle(pointer, handle, flags));
}

cudaError_t cudaIpcCloseMemHandle(CUdeviceptr pointer)
{
    return WITH_CONTEXT(driver.IpcCloseMemHandle(pointer));
}

cudaError_t cudaMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    return WITH_CONTEXT(driver.MemPoolCreate(pool, properties));
}

cudaError_t cudaMemPoolDestroy(CUmemoryPool pool)
{
    return WITH_CONTEXT(driver.MemPoolDestroy(pool));
}

cudaError_t cudaMemPoolTrimTo(CUmemoryPool pool, size_t keep_bytes)
{
    return WITH_CONTEXT(driver.MemPoolTrimTo(pool, keep_bytes));
}

cudaError_t cudaMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return WITH_CONTEXT(driver.MemPoolGetAttribute(pool, attribute, value));
}

cudaError_t cudaMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return WITH_CONTEXT(driver.MemPoolSetAttribute(pool, attribute, value));
}

cudaError_t cudaMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    return WITH_CONTEXT(driver.MemPoolSetAccess(pool, access, count));
}

cudaError_t cudaDeviceGetDefaultMemPool(CUmemoryPool *pool, int device)
{
    return WITH_DRIVER(driver.DeviceGetDefaultMemPool(pool, device));
}

cudaError_t cudaDeviceGetMemPool(CUmemoryPool *pool, int device)
{
    return WITH_DRIVER(driver.DeviceGetMemPool(pool, device));
}

cudaError_t cudaDeviceSetMemPool(int device, CUmemoryPool pool)
{
    return WITH_DRIVER(driver.DeviceSetMemPool(device, pool));
}

cudaError_t cudaDeviceGraphMemTrim(int device)
{
    return WITH_DRIVER(driver.DeviceGraphMemTrim(device));
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, CUgraphMem_attribute attribute, void *value)
{
    return WITH_DRIVER(driver.DeviceGetGraphMemAttribute(device, attribute, value));
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, CUgraphMem_attribute attribute, void *value)
{
    return WITH_DRIVER(driver.DeviceSetGraphMemAttribute(device, attribute, value));
}
