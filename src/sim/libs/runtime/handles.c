/* The runtime's functions that make, query and destroy streams, events and graphs. */
#include "sim/libs/runtime/status.h"

FORWARD_3(cudaStreamCreateWithPriority, WITH_CONTEXT, StreamCreateWithPriority, CUstream *,
          unsigned, int)

cudaError_t cudaStreamCreateWithFlags(CUstream *stream, unsigned flags)
{
    return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(CUstream *stream)
{
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

FORWARD_1(cudaStreamDestroy, WITH_CONTEXT, StreamDestroy, CUstream)
FORWARD_1(cudaThreadExchangeStreamCaptureMode, WITH_DRIVER, ThreadExchangeStreamCaptureMode,
          CUstreamCaptureMode *)
FORWARD_2(cudaEventCreateWithFlags, WITH_CONTEXT, EventCreate, CUevent *, unsigned)

cudaError_t cudaEventCreate(CUevent *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

FORWARD_1(cudaEventDestroy, WITH_DRIVER, EventDestroy, CUevent)
FORWARD_1(cudaEventQuery, WITH_DRIVER, EventQuery, CUevent)
FORWARD_1(cudaEventSynchronize, WITH_DRIVER, EventSynchronize, CUevent)
FORWARD_3(cudaEventElapsedTime, WITH_DRIVER, EventElapsedTime, float *, CUevent, CUevent)
FORWARD_3(cudaGraphGetNodes, WITH_CONTEXT, GraphGetNodes, CUgraph, CUgraphNode *, size_t *)
FORWARD_1(cudaGraphDestroy, WITH_CONTEXT, GraphDestroy, CUgraph)
FORWARD_3(cudaGraphInstantiateWithFlags, WITH_CONTEXT, GraphInstantiateWithFlags, CUgraphExec *,
          CUgraph, unsigned long long)
FORWARD_3(cudaGraphInstantiate, WITH_CONTEXT, GraphInstantiateWithFlags, CUgraphExec *, CUgraph,
          unsigned long long)
FORWARD_1(cudaGraphExecDestroy, WITH_CONTEXT, GraphExecDestroy, CUgraphExec)
