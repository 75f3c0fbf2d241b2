/* Tells the shim of tensors and of the ends of passes and steps, if it is loaded and tracing. */
#pragma once

#include "common/torch_trace.h"

/* `caller` is any address in the PyTorch that made the tensor. */
void trace_note_tensor(const struct torch_tensor *tensor, bool is_in_step, const void *caller);

void trace_note_phase(enum trace_phase_kind kind);
void trace_begin_pass(void);
