/* The runtime's functions that act on a stream, apart from copies and launches. */
#include "sim/libs/runtime/status.h"

cudaError_t ORDERED(cudaMallocAsync)(CUdeviceptr *pointer, size_t bytes, CUstream stream)
{
    return WITH_CONTEXT(STREAM_DRIVER.MemAllocAsync(pointer, bytes, stream));
}

cudaError_t ORDERED(cudaMallocFromPoolAsync)(CUdeviceptr *pointer, size_t bytes, CUmemoryPool pool,
                                             CUstream stream)
{
    return WITH_CONTEXT(STREAM_DRIVER.MemAllocFromPoolAsync(pointer, bytes, pool, stream));
}

cudaError_t ORDERED(cudaFreeAsync)(CUdeviceptr pointer, CUstream stream)
{
    return WITH_CONTEXT(pointer ? STREAM_DRIVER.MemFreeAsync(pointer, stream) : CUDA_SUCCESS);
}

cudaError_t ORDERED(cudaStreamGetPriority)(CUstream stream, int *priority)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamGetPriority(stream, priority));
}

cudaError_t ORDERED(cudaStreamGetFlags)(CUstream stream, unsigned *flags)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamGetFlags(stream, flags));
}

cudaError_t ORDERED(cudaStreamQuery)(CUstream stream)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamQuery(stream));
}

cudaError_t ORDERED(cudaStreamSynchronize)(CUstream stream)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamSynchronize(stream));
}

cudaError_t ORDERED(cudaStreamWaitEvent)(CUstream stream, CUevent event, unsigned flags)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamWaitEvent(stream, event, flags));
}

cudaError_t ORDERED(cudaStreamAddCallback)(CUstream stream, CUstreamCallback callback, void *data,
                                           unsigned flags)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamAddCallback(stream, callback, data, flags));
}

cudaError_t ORDERED(cudaLaunchHostFunc)(CUstream stream, CUhostFn function, void *data)
{
    return WITH_CONTEXT(STREAM_DRIVER.LaunchHostFunc(stream, function, data));
}

cudaError_t ORDERED(cudaEventRecord)(CUevent event, CUstream stream)
{
    return WITH_CONTEXT(STREAM_DRIVER.EventRecord(event, stream));
}

cudaError_t ORDERED(cudaEventRecordWithFlags)(CUevent event, CUstream stream, unsigned flags)
{
    return WITH_CONTEXT(STREAM_DRIVER.EventRecordWithFlags(event, stream, flags));
}

cudaError_t ORDERED(cudaStreamBeginCapture)(CUstream stream, CUstreamCaptureMode mode)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamBeginCapture(stream, mode));
}

cudaError_t ORDERED(cudaStreamEndCapture)(CUstream stream, CUgraph *graph)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamEndCapture(stream, graph));
}

cudaError_t ORDERED(cudaStreamIsCapturing)(CUstream stream, CUstreamCaptureStatus *status)
{
    return WITH_CONTEXT(STREAM_DRIVER.StreamIsCapturing(stream, status));
}

cudaError_t ORDERED(cudaGraphUpload)(CUgraphExec exec, CUstream stream)
{
    return WITH_CONTEXT(STREAM_DRIVER.GraphUpload(exec, stream));
}

cudaError_t ORDERED(cudaGraphLaunch)(CUgraphExec exec, CUstream stream)
{
    return WITH_CONTEXT(STREAM_DRIVER.GraphLaunch(exec, stream));
}
