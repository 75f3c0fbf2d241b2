/* The runtime's functions that make, query and destroy streams, events and graphs. */
#include "sim/libs/runtime/status.h"

cudaError_t cudaStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    return WITH_CONTEXT(driver.StreamCreateWithPriority(stream, flags, priority));
}

cudaError_t cudaStreamCreateWithFlags(CUstream *stream, unsigned flags)
{
    return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(CUstream *stream)
{
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(CUstream stream)
{
    return WITH_CONTEXT(driver.StreamDestroy(stream));
}

cudaError_t cudaThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    return WITH_DRIVER(driver.ThreadExchangeStreamCaptureMode(mode));
}

cudaError_t cudaEventCreateWithFlags(CUevent *event, unsigned flags)
{
    return WITH_CONTEXT(driver.EventCreate(event, flags));
}

cudaError_t cudaEventCreate(CUevent *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(CUevent event)
{
    return WITH_DRIVER(driver.EventDestroy(event));
}

cudaError_t cudaEventQuery(CUevent event)
{
    return WITH_DRIVER(driver.EventQuery(event));
}

cudaError_t cudaEventSynchronize(CUevent event)
{
    return WITH_DRIVER(driver.EventSynchronize(event));
}

cudaError_t cudaEventElapsedTime(float *elapsed_ms, CUevent start, CUevent end)
{
    return WITH_DRIVER(driver.EventElapsedTime(elapsed_ms, start, end));
}

cudaError_t cudaGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return WITH_CONTEXT(driver.GraphGetNodes(graph, nodes, count));
}

cudaError_t cudaGraphDestroy(CUgraph graph)
{
    return WITH_CONTEXT(driver.GraphDestroy(graph));
}

cudaError_t cudaGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph,
                                          unsigned long long flags)
{
    return WITH_CONTEXT(driver.GraphInstantiateWithFlags(exec, graph, flags));
}

cudaError_t cudaGraphInstantiate(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    return cudaGraphInstantiateWithFlags(exec, graph, flags);
}

cudaError_t cudaGraphExecDestroy(CUgraphExec exec)
{
    return WITH_CONTEXT(driver.GraphExecDestroy(exec));
}
