#include "sim/model/stream.h"

#include "sim/api/entry.h"
#include "sim/model/capture.h"
#include "sim/model/graph.h"
#include "sim/model/pool.h"

enum {
    GREATEST_PRIORITY = -5
};

static void finish_stream(struct object *object)
{
    if (((CUstream)object)->capture)
        capture_leave((CUstream)object);
}

static const struct object_type stream_type = {sizeof(struct CUstream_st), finish_stream, false};

CUresult stream_create(CUcontext context, unsigned flags, int priority, CUstream *stream)
{
    REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING);
    *stream = object_new(&stream_type, context);
    (*stream)->context = context;
    (*stream)->flags = flags;
    (*stream)->priority = priority > 0                   ? 0
                          : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY
                                                         : priority;
    return CUDA_SUCCESS;
}

/* Remembered with its id, since a reset may have freed the stream and another taken its place. */
static CUresult per_thread_stream(CUcontext context, CUstream *stream)
{
    static _Thread_local struct {
        CUstream stream;
        uint64_t id;
    } own[SIM_MAX_CARDS];
    *stream = object_find(&stream_type, own[context->device].stream);
    if (*stream && (*stream)->object.id == own[context->device].id && (*stream)->context == context)
        return CUDA_SUCCESS;
    TRY(stream_create(context, 0, 0, stream));
    own[context->device].stream = *stream;
    own[context->device].id = (*stream)->object.id;
    return CUDA_SUCCESS;
}

CUresult stream_find(CUstream handle, CUstream *stream)
{
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
        *stream = object_find(&stream_type, handle);
        return *stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    }
    CUcontext context = context_current();
    TRY(context_check(context));
    if (handle == CU_STREAM_PER_THREAD || (!handle && entry_is_per_thread()))
        return per_thread_stream(context, stream);
    if (!context->legacy_stream)
        TRY(stream_create(context, 0, 0, &context->legacy_stream));
    *stream = context->legacy_stream;
    return CUDA_SUCCESS;
}

CUresult stream_for_work(CUstream handle, CUstream *stream)
{
    TRY(stream_find(handle, stream));
    return capture_check_stream(*stream);
}

CUresult stream_for_waiting(CUstream handle, CUstream *stream)
{
    TRY(stream_for_work(handle, stream));
    if ((*stream)->capture)
        return capture_invalidate((*stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

void stream_call_host(CUdevice device, CUhostFn function, void *data)
{
    entry_wait_until(device_idle_ns(device));
    entry_unlock();
    function(data);
    entry_lock();
}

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
        *greatestPriority = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamDestroy_v2(CUstream hStream)
{
    return object_destroy_checked(&stream_type, hStream, CUDA_ERROR_INVALID_HANDLE);
}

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

static struct progress progress_of(CUstream stream)
{
    return (struct progress){stream->context, stream->object.id, pool_free_count()};
}

CUresult sim_cuStreamQuery(CUstream hStream)
{
    TRY(stream_for_waiting(hStream, &hStream));
    if (device_idle_ns(hStream->context->device) > settings_now_ns())
        return CUDA_ERROR_NOT_READY;
    pool_observe(progress_of(hStream));
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamSynchronize(CUstream hStream)
{
    TRY(stream_for_waiting(hStream, &hStream));
    struct progress progress = progress_of(hStream);
    entry_wait_until(device_idle_ns(hStream->context->device));
    pool_synchronize(progress);
    return CUDA_SUCCESS;
}

CUresult sim_cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    REQUIRE(fn);
    TRY(stream_for_work(hStream, &hStream));
    if (hStream->capture)
        return graph_add(capture_add_work(hStream),
                         (struct graph_step){CU_GRAPH_NODE_TYPE_HOST, NULL, fn, userData}, NULL);
    stream_call_host(hStream->context->device, fn, userData);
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
    TRY(stream_for_waiting(hStream, &stream));
    stream_call_host(stream->context->device, call_back,
                     &(struct callback){callback, hStream, userData});
    return CUDA_SUCCESS;
}
