/* The runtime's copies and fills. What a copy from the device yields is the driver's business. */
#include "sim/libs/runtime/kernels.h"
#include "sim/libs/runtime/status.h"

static int prepare(enum cudaMemcpyKind kind, size_t bytes)
{
    if ((unsigned)kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    if (kind == cudaMemcpyDeviceToHost)
        kernels_note_read(bytes);
    return driver_enter();
}

cudaError_t BLOCKING(cudaMemcpy)(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                 enum cudaMemcpyKind kind)
{
    return AFTER(prepare(kind, bytes), bytes ? STREAM_DRIVER.Memcpy(to, from, bytes) : 0);
}

cudaError_t ORDERED(cudaMemcpyAsync)(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                     enum cudaMemcpyKind kind, CUstream stream)
{
    return AFTER(prepare(kind, bytes),
                 bytes ? STREAM_DRIVER.MemcpyAsync(to, from, bytes, stream) : 0);
}

/* Addresses are unified, so they already tell the driver which devices are meant. */
cudaError_t ORDERED(cudaMemcpyPeerAsync)(CUdeviceptr to, int to_device, CUdeviceptr from,
                                         int from_device, size_t bytes, CUstream stream)
{
    CUdevice device;
    cudaError_t error = WITH_DRIVER(driver.DeviceGet(&device, to_device));
    if (error || (error = status_record(driver.DeviceGet(&device, from_device))))
        return error;
    return ORDERED(cudaMemcpyAsync)(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

static CUDA_MEMCPY2D rectangle(CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch,
                               size_t width, size_t height)
{
    return (CUDA_MEMCPY2D){
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = from,
        .srcPitch = from_pitch,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = to,
        .dstPitch = to_pitch,
        .WidthInBytes = width,
        .Height = height,
    };
}

static int prepare_rectangle(enum cudaMemcpyKind kind, const CUDA_MEMCPY2D *copy)
{
    if (copy->WidthInBytes > copy->srcPitch || copy->WidthInBytes > copy->dstPitch)
        return cudaErrorInvalidPitchValue;
    return prepare(kind, copy->WidthInBytes * copy->Height);
}

cudaError_t BLOCKING(cudaMemcpy2D)(CUdeviceptr to, size_t to_pitch, CUdeviceptr from,
                                   size_t from_pitch, size_t width, size_t height,
                                   enum cudaMemcpyKind kind)
{
    CUDA_MEMCPY2D copy = rectangle(to, to_pitch, from, from_pitch, width, height);
    return AFTER(prepare_rectangle(kind, &copy), STREAM_DRIVER.Memcpy2D(&copy));
}

cudaError_t ORDERED(cudaMemcpy2DAsync)(CUdeviceptr to, size_t to_pitch, CUdeviceptr from,
                                       size_t from_pitch, size_t width, size_t height,
                                       enum cudaMemcpyKind kind, CUstream stream)
{
    CUDA_MEMCPY2D copy = rectangle(to, to_pitch, from, from_pitch, width, height);
    return AFTER(prepare_rectangle(kind, &copy), STREAM_DRIVER.Memcpy2DAsync(&copy, stream));
}

/* Only kernels would read a device variable, so an upload to one is checked and dropped. */
cudaError_t BLOCKING(cudaMemcpyToSymbol)(const void *symbol, const void *from, size_t bytes,
                                         size_t offset, enum cudaMemcpyKind kind)
{
    if (kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyHostToHost)
        return status_record(cudaErrorInvalidMemcpyDirection);
    return AFTER(prepare(kind, bytes),
                 from ? kernels_check_variable(symbol, offset, bytes) : cudaErrorInvalidValue);
}

cudaError_t BLOCKING(cudaMemset)(CUdeviceptr to, int value, size_t bytes)
{
    return WITH_CONTEXT(bytes ? STREAM_DRIVER.MemsetD8(to, value, bytes) : CUDA_SUCCESS);
}

cudaError_t ORDERED(cudaMemsetAsync)(CUdeviceptr to, int value, size_t bytes, CUstream stream)
{
    return WITH_CONTEXT(bytes ? STREAM_DRIVER.MemsetD8Async(to, value, bytes, stream)
                              : CUDA_SUCCESS);
}
