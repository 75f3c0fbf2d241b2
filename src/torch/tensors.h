/* Follows each device's live tensor bytes, and cuts them into the ring's spans. */
#pragma once

#include "common/torch_ring.h"

/* The allocator's report of one tensor, with its totals afterwards. */
struct tensor_report {
    int device;
    int64_t bytes; /* negative for a free */
    uint64_t live_bytes, reserved_bytes;
};

void tensors_note(struct tensor_report report);

/* Ends the span of each device that has had a tensor. */
void tensors_end_spans(struct torch_ring *ring, enum torch_span_end end);

/* In a forked child. */
void tensors_forget(void);
