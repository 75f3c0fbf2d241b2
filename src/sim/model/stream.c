#include "sim/model/stream.h"

_Thread_local bool stream_default_is_per_thread;

static void finish_stream(struct object *object)
{
    CUstream stream = (CUstream)object;
    if (stream->capture)
        stream->leave_capture(stream);
}

const struct object_type stream_type = {sizeof(struct CUstream_st), finish_stream, false};

CUresult stream_create(CUcontext context, unsigned flags, int priority, CUstream *stream)
{
    REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING);
    *stream = object_new(&stream_type, context);
    (*stream)->context = context;
    (*stream)->flags = flags;
    (*stream)->priority = priority > 0                          ? 0
                          : priority < STREAM_GREATEST_PRIORITY ? STREAM_GREATEST_PRIORITY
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
        if (*stream)
            return CUDA_SUCCESS;
        CUresult state = context_check(context_current());
        return state == CUDA_ERROR_CONTEXT_IS_DESTROYED ? state : CUDA_ERROR_INVALID_HANDLE;
    }
    CUcontext context = context_current();
    TRY(context_check(context));
    if (handle == CU_STREAM_PER_THREAD || (!handle && stream_default_is_per_thread))
        return per_thread_stream(context, stream);
    if (!context->legacy_stream)
        TRY(stream_create(context, 0, 0, &context->legacy_stream));
    *stream = context->legacy_stream;
    return CUDA_SUCCESS;
}
