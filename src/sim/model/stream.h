/* Streams, which share the one timeline of their device. */
#pragma once

#include "sim/model/context.h"

enum {
    STREAM_GREATEST_PRIORITY = -5
};

struct CUstream_st {
    struct object object;
    CUcontext context;
    unsigned flags;
    int priority;

    struct capture *capture;                /* NULL unless it is being captured */
    void (*leave_capture)(CUstream stream); /* called if it is destroyed meanwhile */
    CUstream next_member;
    uint64_t captured_work, joined_work; /* how much it has, and how much another has waited for */
};

extern const struct object_type stream_type;

/* What stream 0 means in this thread's call. */
extern _Thread_local bool stream_default_is_per_thread;

/* Resolves any handle, the default streams included. */
CUresult stream_find(CUstream handle, CUstream *stream);

CUresult stream_create(CUcontext context, unsigned flags, int priority, CUstream *stream);

static inline struct progress stream_progress(CUstream stream)
{
    return context_progress(stream->context, stream->object.id);
}
