/* The runtime's functions whose name or signature differs between CUDA 12 and CUDA 13. */
#include "sim/libs/runtime/properties.h"
#include "sim/libs/runtime/status.h"

#if CUDA_GENERATION == 12
#define cudaGetDeviceProperties cudaGetDeviceProperties_v2

cudaError_t ORDERED(cudaStreamGetCaptureInfo_v2)(CUstream stream, CUstreamCaptureStatus *status,
                                                 cuuint64_t *id, CUgraph *graph,
                                                 const CUgraphNode **nodes, size_t *count)
{
    return WITH_CONTEXT(
        STREAM_DRIVER.StreamGetCaptureInfo(stream, status, id, graph, nodes, count));
}

#else

cudaError_t ORDERED(cudaStreamGetCaptureInfo)(CUstream stream, CUstreamCaptureStatus *status,
                                              cuuint64_t *id, CUgraph *graph,
                                              const CUgraphNode **nodes, const void **edges,
                                              size_t *count)
{
    if (edges)
        *edges = NULL;
    return WITH_CONTEXT(
        STREAM_DRIVER.StreamGetCaptureInfo(stream, status, id, graph, nodes, count));
}

#endif

#ifndef PER_THREAD_STREAM
cudaError_t cudaGetDeviceProperties(void *properties, int device)
{
    return properties_fill(properties, device);
}
#endif
