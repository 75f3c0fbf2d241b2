/* The shim's calls through which libbsguard-torch.so adds to a trace. They are not interface. */
#pragma once

#include "common/trace_format.h"

struct torch_tensor {
    enum trace_type type;
    int ordinal;
    uint64_t address, bytes;
};

bool bsguard_trace_is_on(void);
void bsguard_trace_tensor(const struct torch_tensor *tensor, unsigned doing);
void bsguard_trace_phase(enum trace_phase_kind kind);

/* For python/bsguard/handlers. */
void bsguard_trace_mark(const char *label);

/* This thread starts an outermost backward pass, whose threads are to borrow its Python frames. */
void bsguard_trace_begin_pass(void);
