/* Records each event, with its call stack, for `bsguard report`. */
#pragma once

#include "common/error.h"
#include "common/text.h"
#include "common/trace_format.h"
#include "shim/base/event.h"

/* Goes back to false if the trace can no longer be written. */
extern _Atomic bool trace_enabled;

/* Makes the folder if need be. An empty name leaves tracing off. */
int trace_configure(struct span folder, struct error *error);

/* On the thread that made the call. Hold no lock, except for EVENT_FREED and EVENT_FOOTPRINT, which
 * take no stack. */
void trace_record(enum event_kind kind, const struct event *event);

/* One of PyTorch's tensors, with the event's `key` as its address. `doing` is enum trace_doing. */
void trace_tensor(enum trace_type type, const struct event *event, unsigned doing);

/* Does nothing before this process's first tensor. */
void trace_phase(enum trace_phase_kind kind);

/* A labelled moment on the timeline. Does nothing unless tracing is on. */
void trace_mark(const char *label);

/* In a forked child, which starts a file of its own at its first event. */
void trace_forget(void);

/* At exit; it takes no lock. Later events are still recorded. */
void trace_finish(void);
