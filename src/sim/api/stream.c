/* Streams, their host functions and their capture. */
#include "sim/api/entry.h"
#include "sim/base/clock.h"
#include "sim/model/capture.h"

CUresult sim_cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    return stream_create(context_current(), Flags, 0, phStream);
}

CUresult sim_cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority)
{
    return stream_create(context_current(), flags, priority, phStream);
}

CUresult sim_cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    if (leastPriority)
        *leastPriority = 0;
    if (greatestPriority)
        *greatestPriority = STREAM_GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamDestroy_v2(CUstream hStream)
{
    return object_destroy_checked(&stream_type, hStream, CUDA_ERROR_INVALID_HANDLE);
}
SAME_AS(cuStreamDestroy, cuStreamDestroy_v2);

CUresult sim_cuStreamGetPriority(CUstream hStream, int *priority)
{
    TRY(stream_find(hStream, &hStream));
    return PUT(priority, hStream->priority);
}

CUresult sim_cuStreamGetFlags(CUstream hStream, unsigned *flags)
{
    TRY(stream_find(hStream, &hStream));
    return PUT(flags, hStream->flags);
}

CUresult sim_cuStreamGetId(CUstream hStream, unsigned long long *streamId)
{
    TRY(stream_find(hStream, &hStream));
    return PUT(streamId, hStream->object.id);
}

CUresult sim_cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    TRY(stream_find(hStream, &hStream));
    return PUT(pctx, hStream->context);
}

CUresult sim_cuStreamGetDevice(CUstream hStream, CUdevice *device)
{
    TRY(stream_find(hStream, &hStream));
    return PUT(device, hStream->context->device);
}

CUresult sim_cuStreamQuery(CUstream hStream)
{
    TRY(capture_find_for_waiting(hStream, &hStream));
    if (device_idle_ns(hStream->context->device) > clock_now_ns())
        return CUDA_ERROR_NOT_READY;
    pool_observe(stream_progress(hStream));
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamSynchronize(CUstream hStream)
{
    TRY(capture_find_for_waiting(hStream, &hStream));
    struct progress progress = stream_progress(hStream);
    device_wait(hStream->context->device);
    pool_synchronize(progress);
    return CUDA_SUCCESS;
}

CUresult sim_cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    REQUIRE(fn);
    TRY(capture_find_for_work(hStream, &hStream));
    if (hStream->capture)
        return graph_add(capture_add_work(hStream),
                         (struct graph_step){CU_GRAPH_NODE_TYPE_HOST, NULL, fn, userData}, NULL);
    device_call_host(hStream->context->device, fn, userData);
    return CUDA_SUCCESS;
}

struct callback {
    CUstreamCallback function;
    CUstream handle;
    void *data;
};

static void call_back(void *data)
{
    const struct callback *callback = data;
    callback->function(callback->handle, CUDA_SUCCESS, callback->data);
}

CUresult sim_cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData,
                                 unsigned flags)
{
    CUstream stream;
    REQUIRE(callback && !flags);
    TRY(capture_find_for_waiting(hStream, &stream));
    device_call_host(stream->context->device, call_back,
                     &(struct callback){callback, hStream, userData});
    return CUDA_SUCCESS;
}

CUresult sim_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = capture_thread_mode;
    capture_thread_mode = *mode;
    return PUT(mode, previous);
}

CUresult sim_cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    TRY(stream_find(hStream, &hStream));
    if (hStream == hStream->context->legacy_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (hStream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    capture_begin(hStream, mode);
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamBeginCapture(CUstream hStream)
{
    return sim_cuStreamBeginCapture_v2(hStream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult sim_cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    TRY(stream_find(hStream, &hStream));
    TRY(PUT(phGraph, NULL));
    struct capture *capture = hStream->capture;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (hStream != capture->origin)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    return capture_end(capture, phGraph);
}

/* Edges are not kept, so the set of dependencies is always reported empty. */
CUresult sim_cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                       cuuint64_t *id_out, CUgraph *graph_out,
                                       const CUgraphNode **dependencies_out,
                                       size_t *numDependencies_out)
{
    TRY(stream_find(hStream, &hStream));
    if (capture_blocking(hStream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    struct capture *capture = hStream->capture;
    TRY(PUT(captureStatus_out, !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
                               : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                      : CU_STREAM_CAPTURE_STATUS_ACTIVE));
    if (id_out)
        *id_out = capture ? capture->id : 0;
    if (graph_out)
        *graph_out = capture ? capture->graph : NULL;
    if (dependencies_out)
        *dependencies_out = NULL;
    if (numDependencies_out)
        *numDependencies_out = 0;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12030
CUresult sim_cuStreamGetCaptureInfo_v3(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                       cuuint64_t *id_out, CUgraph *graph_out,
                                       const CUgraphNode **dependencies_out,
                                       const CUgraphEdgeData **edgeData_out,
                                       size_t *numDependencies_out)
{
    if (edgeData_out)
        *edgeData_out = NULL;
    return sim_cuStreamGetCaptureInfo_v2(hStream, captureStatus_out, id_out, graph_out,
                                         dependencies_out, numDependencies_out);
}
#endif

CUresult sim_cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                    cuuint64_t *id_out)
{
    return sim_cuStreamGetCaptureInfo_v2(hStream, captureStatus_out, id_out, NULL, NULL, NULL);
}

CUresult sim_cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    return sim_cuStreamGetCaptureInfo(hStream, captureStatus, NULL);
}
