#include "torch/training.h"

#include "torch/ring.h"
#include "torch/tensors.h"
#include "torch/trace.h"
#include "torch/trial.h"

#include <string.h>

#define STEP_PREFIX "Optimizer.step#"

/* Only a table pointer and reference counts come before a holder's RecordFunction. */
enum {
    MAX_RECORD_OFFSET_BYTES = 64
};

static _Atomic uint64_t allocator_uses;
static _Atomic uint64_t inner_steps; /* begun inside a backward pass */
static atomic_bool awaits_update;

/* This thread's outermost step. Python ends its range even when an exception leaves it. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
    const void *holder;
    uint64_t ooms;
} step;

/* These stand in for tensors under an allocator that reports none, as cudaMallocAsync's. */
void training_note_allocator_use(void)
{
    struct torch_ring *ring = ring_start();
    if (ring && !(atomic_load(&ring->sees) & TORCH_SEES_TENSORS))
        atomic_fetch_add(&allocator_uses, 1);
}

struct pass training_begin_pass(void)
{
    struct torch_ring *ring = atomic_load(&ring_current);
    return (struct pass){ring ? atomic_load(&ring->tensors) : 0, trial_launches(),
                         atomic_load(&allocator_uses), atomic_load(&inner_steps)};
}

/* A pass on the CPU did not, nor one that torch.compile traced with fake tensors. */
static bool used_the_gpu(const struct pass *before, const struct pass *after)
{
    return after->tensors != before->tensors || after->launches != before->launches ||
           after->allocator_uses != before->allocator_uses;
}

static void count_step(struct torch_ring *ring)
{
    atomic_fetch_add(&ring->optimizer_steps, 1);
    if (atomic_exchange(&awaits_update, false)) {
        atomic_fetch_add(&ring->updates, 1);
        tensors_end_spans(ring, TORCH_UPDATE);
    }
}

void training_end_pass(const struct pass *pass)
{
    struct torch_ring *ring = atomic_load(&ring_current);
    struct pass now = training_begin_pass();
    if (!ring || !used_the_gpu(pass, &now))
        return;
    atomic_fetch_add(&ring->backward_passes, 1);
    atomic_store(&awaits_update, true);
    tensors_end_spans(ring, TORCH_PASS);
    trial_mark_pass();
    if (now.inner_steps != pass->inner_steps && !step.holder)
        count_step(ring);
}

bool training_is_step(const char *range_name)
{
    return strncmp(range_name, STEP_PREFIX, strlen(STEP_PREFIX)) == 0;
}

void training_begin_step(const void *holder, bool is_in_backward)
{
    struct torch_ring *ring = atomic_load(&ring_current);
    if (is_in_backward) {
        atomic_fetch_add(&inner_steps, 1);
    } else if (!step.holder) {
        step.holder = holder;
        step.ooms = ring ? atomic_load(&ring->ooms) : 0;
    }
}

/* We cannot see Python's exceptions. A closure that caught the error went on to another pass. */
static bool step_was_left_by_oom(const struct torch_ring *ring)
{
    return atomic_load(&ring->ooms) != step.ooms &&
           atomic_load(&ring->last_oom_pass) == atomic_load(&ring->backward_passes);
}

void training_end_range(const void *record)
{
    if (!step.holder || (uintptr_t)record - (uintptr_t)step.holder >= MAX_RECORD_OFFSET_BYTES)
        return;
    step.holder = NULL;
    trace_note_phase(TRACE_STEP_ENDED);
    struct torch_ring *ring = atomic_load(&ring_current);
    if (ring && !step_was_left_by_oom(ring))
        count_step(ring);
}

bool training_is_in_step(void)
{
    return step.holder;
}

void training_forget(void)
{
    atomic_store(&awaits_update, false);
    step.holder = NULL;
}
