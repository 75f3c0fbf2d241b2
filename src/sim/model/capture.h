/* Stream capture: work goes into a graph, and calls that cannot be captured spoil it. */
#pragma once

#include "sim/model/graph.h"
#include "sim/model/stream.h"

#include <pthread.h>

struct capture {
    struct capture *next;
    uint64_t id;
    CUgraph graph;
    CUstream origin, members; /* the members include the origin */
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
};

/* Decides, with each capture's own mode, which calls this thread may make. */
extern _Thread_local CUstreamCaptureMode capture_thread_mode;

void capture_begin(CUstream stream, CUstreamCaptureMode mode);

/* Gives the graph, or NULL if the capture was spoiled or is not complete. */
CUresult capture_end(struct capture *capture, CUgraph *graph);

/* Refuses a potentially unsafe call if the capture modes prohibit it on this thread. */
CUresult capture_check_unsafe(void);

/* Refuses to wait for a context that has a capture going, in any mode. */
CUresult capture_check_context(CUcontext context);

/* The capture that a legacy stream would have to wait for, as it does for every blocking stream of
 * its context. NULL if there is none. */
struct capture *capture_blocking(CUstream stream);

/* stream_find, for a stream that is about to be given work, which a capture can forbid. */
CUresult capture_find_for_work(CUstream handle, CUstream *stream);

/* The same, for a call that cannot be captured, and spoils the capture if the stream is in one. */
CUresult capture_find_for_waiting(CUstream handle, CUstream *stream);

/* Spoils the capture and returns `result`. */
CUresult capture_invalidate(struct capture *capture, CUresult result);

/* The graph to which the caller now adds a node for this capturing stream. */
CUgraph capture_add_work(CUstream stream);

/* A place in a capture, as an event remembers it. All zero if the stream was not capturing. */
struct capture_mark {
    uint64_t capture_id, stream_id, work;
};

struct capture_mark capture_mark_of(CUstream stream);

/* NULL once that capture has ended. */
struct capture *capture_at(struct capture_mark mark);

/* Makes `stream` wait for the mark, which draws it into the capture. */
CUresult capture_join(CUstream stream, struct capture_mark mark);
