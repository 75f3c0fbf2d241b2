#include "torch/trace.h"

#include "common/torch_ring.h"
#include "torch/real.h"
#include "torch/sight.h"
#include "torch/symbols.h"

#pragma weak bsguard_trace_is_on
#pragma weak bsguard_trace_tensor
#pragma weak bsguard_trace_phase
#pragma weak bsguard_trace_begin_pass

/* Tensors without their passes and steps would be put to the wrong uses, so it is all or none. */
static bool sees_enough(void)
{
    enum {
        UNKNOWN,
        ENOUGH,
        TOO_LITTLE
    };
    static atomic_int sight;
    if (atomic_load(&sight) == UNKNOWN) {
        uint32_t needed = TORCH_SEES_PASSES | TORCH_SEES_STEPS;
        bool is_enough =
            (sight_survey() & needed) == needed && real_exists(SYMBOL_TEXT(SYMBOL_GRAD_IS_ENABLED));
        atomic_store(&sight, is_enough ? ENOUGH : TOO_LITTLE);
    }
    return atomic_load(&sight) == ENOUGH;
}

static unsigned autograd_state(const void *caller)
{
    static struct real task = {.name = SYMBOL_TEXT(SYMBOL_GRAPH_TASK_ID)};
    static struct real grad = {.name = SYMBOL_TEXT(SYMBOL_GRAD_IS_ENABLED)};
    int (*task_id)(void) = (int (*)(void))real_find(&task, caller);
    bool (*has_grad)(void) = (bool (*)(void))real_find(&grad, caller);
    return (task_id() != -1 ? TRACE_IN_BACKWARD : 0) | (has_grad() ? TRACE_WITH_GRAD : 0);
}

void trace_note_tensor(const struct torch_tensor *tensor, bool is_in_step, const void *caller)
{
    if (!bsguard_trace_is_on || !bsguard_trace_is_on() || !sees_enough())
        return;
    bool is_free = tensor->type == TRACE_TENSOR_FREED;
    bsguard_trace_tensor(tensor,
                         is_free ? 0 : autograd_state(caller) | (is_in_step ? TRACE_IN_STEP : 0));
}

void trace_note_phase(enum trace_phase_kind kind)
{
    if (bsguard_trace_phase)
        bsguard_trace_phase(kind);
}

void trace_begin_pass(void)
{
    if (bsguard_trace_begin_pass)
        bsguard_trace_begin_pass();
}
