/* Stream capture: work goes into a graph, and calls that cannot be captured spoil it. */
#pragma once

#include "sim/model/stream.h"

/* Refuses a potentially unsafe call if the capture modes prohibit it on this thread. */
CUresult capture_check_unsafe(void);

/* Refuses to wait for a context that has a capture going, in any mode. */
CUresult capture_check_context(CUcontext context);

/* Refuses work for a spoiled capture, or for a legacy stream that would have to wait for one. */
CUresult capture_check_stream(CUstream stream);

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

/* For a capturing stream that is being destroyed. */
void capture_leave(CUstream stream);
