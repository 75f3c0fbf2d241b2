/* The functions of common/torch_trace.h. */
#include "common/torch_trace.h"
#include "shim/state/device.h"
#include "shim/state/process.h"
#include "shim/watch/inject.h"
#include "shim/watch/stack.h"
#include "shim/watch/trace.h"

EXPORT bool bsguard_trace_is_on(void)
{
    return trace_enabled;
}

EXPORT void bsguard_trace_tensor(const struct torch_tensor *tensor, unsigned doing)
{
    struct guest_call call;
    /* A forked child that frees what it inherited has no device. */
    if (!process_is_attached() || tensor->ordinal < 0 || !guest_enter(&call))
        return;
    struct event event = {.api = TRACE_TENSOR_API,
                          .device = device_for_ordinal(tensor->ordinal),
                          .bytes = tensor->bytes,
                          .key = tensor->address};
    if (event.device)
        trace_tensor(tensor->type, &event, doing);
    guest_leave(&call);
}

EXPORT void bsguard_trace_phase(enum trace_phase_kind kind)
{
    struct guest_call call;
    if (kind == TRACE_PASS_ENDED)
        script_end_loan();
    if (!trace_enabled || !guest_enter(&call))
        return;
    trace_phase(kind);
    guest_leave(&call);
}

EXPORT void bsguard_trace_begin_pass(void)
{
    struct guest_call call;
    if (!(trace_enabled || inject_needs_stacks()) || !guest_enter(&call))
        return;
    stack_lend_script();
    guest_leave(&call);
}

EXPORT void bsguard_trace_mark(const char *label)
{
    struct guest_call call;
    if (!trace_enabled || !process_is_attached() || !guest_enter(&call))
        return;
    trace_mark(label);
    guest_leave(&call);
}
