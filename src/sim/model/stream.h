/* Streams. All those of a device share its one timeline. */
#pragma once

#include "sim/model/context.h"

struct CUstream_st {
    struct object object;
    CUcontext context;
    unsigned flags;
    int priority;

    struct capture *capture; /* NULL unless it is being captured */
    CUstream next_member;
    uint64_t captured_work, joined_work; /* how much it has, and how much another has waited for */
};

/* Resolves any handle, the default streams included. */
CUresult stream_find(CUstream handle, CUstream *stream);

/* The same, for a stream that is about to be given work, which a capture can forbid. */
CUresult stream_for_work(CUstream handle, CUstream *stream);

/* The same, for a call that cannot be captured, and spoils the capture if the stream is in one. */
CUresult stream_for_waiting(CUstream handle, CUstream *stream);

CUresult stream_create(CUcontext context, unsigned flags, int priority, CUstream *stream);

/* Waits for the device, then calls the function on this thread with the lock dropped. */
void stream_call_host(CUdevice device, CUhostFn function, void *data);
