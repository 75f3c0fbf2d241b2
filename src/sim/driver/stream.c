#include "sim/driver/stream.h"

#include "sim/driver/entry.h"

enum {
    GREATEST_PRIORITY = -5
};

static void finish_stream(struct object *object)
{
    (void)object;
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
    return stream_find(handle, stream);
}

void stream_run(CUstream stream, uint64_t kernels)
{
    device_run(stream->context->device, kernels);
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

CUresult sim_cuStreamQuery(CUstream hStream)
{
    TRY(stream_for_work(hStream, &hStream));
    return device_idle_ns(hStream->context->device) > settings_now_ns() ? CUDA_ERROR_NOT_READY
                                                                        : CUDA_SUCCESS;
}

CUresult sim_cuStreamSynchronize(CUstream hStream)
{
    TRY(stream_for_work(hStream, &hStream));
    entry_wait_until(device_idle_ns(hStream->context->device));
    return CUDA_SUCCESS;
}
