#include "sim/model/capture.h"

#include "sim/model/graph.h"

#include <pthread.h>
#include <stdlib.h>

struct capture {
    struct capture *next;
    uint64_t id;
    CUgraph graph;
    CUstream origin, members; /* the members include the origin */
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
};

static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult capture_invalidate(struct capture *capture, CUresult result)
{
    capture->invalidated = true;
    return result;
}

CUresult capture_check_unsafe(void)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture; capture = capture->next) {
        bool prohibited = pthread_equal(capture->thread, pthread_self())
                              ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                                    thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                              : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                    thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (prohibited)
            result = capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

CUresult capture_check_context(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture; capture = capture->next)
        for (CUstream member = capture->members; member; member = member->next_member)
            if (member->context == context)
                result = capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

/* The legacy stream waits for every blocking stream of its context. */
static struct capture *capture_blocking(CUstream stream)
{
    if (stream != stream->context->legacy_stream)
        return NULL;
    for (struct capture *capture = captures; capture; capture = capture->next)
        for (CUstream member = capture->members; member; member = member->next_member)
            if (member->context == stream->context && !(member->flags & CU_STREAM_NON_BLOCKING))
                return capture;
    return NULL;
}

CUresult capture_check_stream(CUstream stream)
{
    struct capture *blocking = capture_blocking(stream);
    if (blocking)
        return capture_invalidate(blocking, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return stream->capture && stream->capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                                           : CUDA_SUCCESS;
}

CUgraph capture_add_work(CUstream stream)
{
    stream->captured_work++;
    return stream->capture->graph;
}

struct capture_mark capture_mark_of(CUstream stream)
{
    if (!stream->capture)
        return (struct capture_mark){0};
    return (struct capture_mark){stream->capture->id, stream->object.id, stream->captured_work};
}

struct capture *capture_at(struct capture_mark mark)
{
    struct capture *capture = captures;
    while (capture && capture->id != mark.capture_id)
        capture = capture->next;
    return capture;
}

static void add_member(struct capture *capture, CUstream stream)
{
    stream->capture = capture;
    stream->captured_work = stream->joined_work = 0;
    stream->next_member = capture->members;
    capture->members = stream;
}

CUresult capture_join(CUstream stream, struct capture_mark mark)
{
    struct capture *capture = capture_at(mark);
    REQUIRE(capture);
    if (stream == stream->context->legacy_stream)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture) {
        capture->invalidated = true;
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    if (!stream->capture)
        add_member(capture, stream);
    for (CUstream member = capture->members; member; member = member->next_member) {
        if (member == stream || member->object.id != mark.stream_id ||
            member->joined_work >= mark.work)
            continue;
        member->joined_work = mark.work;
        /* The duty to rejoin the origin passes to the stream that waited. */
        stream->captured_work += member != capture->origin;
    }
    return CUDA_SUCCESS;
}

/* Returns the graph, unless the capture was spoiled. */
static CUgraph end(struct capture *capture)
{
    for (CUstream member = capture->members; member; member = member->next_member)
        member->capture = NULL;
    struct capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    CUgraph graph = capture->invalidated ? NULL : capture->graph;
    if (graph)
        graph_set_capturing(graph, false);
    else
        object_destroy(capture->graph);
    free(capture);
    return graph;
}

void capture_leave(CUstream stream)
{
    struct capture *capture = stream->capture;
    if (stream == capture->origin) {
        capture->invalidated = true;
        end(capture);
        return;
    }
    capture->invalidated |= stream->captured_work > stream->joined_work;
    CUstream *link = &capture->members;
    while (*link != stream)
        link = &(*link)->next_member;
    *link = stream->next_member;
}

CUresult sim_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    return PUT(mode, previous);
}

CUresult sim_cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    static uint64_t last_id;
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    TRY(stream_find(hStream, &hStream));
    if (hStream == hStream->context->legacy_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (hStream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = object_calloc(1, sizeof *capture);
    *capture = (struct capture){.next = captures,
                                .id = ++last_id,
                                .graph = graph_new(),
                                .origin = hStream,
                                .mode = mode,
                                .thread = pthread_self()};
    graph_set_capturing(capture->graph, true);
    add_member(capture, hStream);
    captures = capture;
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
    CUresult result = CUDA_SUCCESS;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(capture->thread, pthread_self()))
        result = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    else if (capture->invalidated)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    for (CUstream member = capture->members; member && !result; member = member->next_member)
        if (member != hStream && member->captured_work > member->joined_work)
            result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    capture->invalidated = result;
    *phGraph = end(capture);
    return result;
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
