/* Streams. All those of a device share its one timeline. */
#pragma once

#include "sim/driver/context.h"

struct CUstream_st {
    struct object object;
    CUcontext context;
    unsigned flags;
    int priority;
    uint64_t idle_ns;        /* when its last kernel ends; 0 if kernels take no time */
    struct capture *capture; /* NULL unless it is being captured */
};

/* Resolves any handle, the default streams included. */
CUresult stream_find(CUstream handle, CUstream *stream);

/* The same, for a stream that is about to be given work, which a capture can forbid. */
CUresult stream_for_work(CUstream handle, CUstream *stream);

CUresult stream_create(CUcontext context, unsigned flags, int priority, CUstream *stream);

/* May wait, like entry_wait_until. */
void stream_run(CUstream stream, uint64_t kernels);
