#include "torch/ooms.h"

#include "torch/ring.h"
#include "torch/sight.h"
#include "torch/trace.h"
#include "torch/trial.h"

#include <string.h>

/* The size of the latest error that nobody has read, or 0. It is not a thread's own, because an
 * error in a backward pass is thrown on one thread and read on another. */
static _Atomic uint64_t unread_bytes;

static void count(uint64_t bytes)
{
    struct torch_ring *ring = ring_start();
    if (!ring)
        return;
    if (bytes)
        trace_note_phase(TRACE_OOM_RAISED);
    uint64_t none = 0;
    atomic_compare_exchange_strong(&ring->first_oom_bytes, &none, bytes);
    atomic_store(&ring->last_oom_bytes, bytes);
    atomic_store(&ring->last_oom_pass, atomic_load(&ring->backward_passes));
    atomic_store(&ring->last_oom_launch, trial_launches());
    atomic_fetch_add(&ring->ooms, 1);
}

void ooms_note_thrown(uint64_t bytes, uint64_t reserved_bytes)
{
    struct torch_ring *ring = ring_start();
    if (!ring)
        return;
    atomic_store(&ring->wanted_bytes, reserved_bytes + bytes);
    /* A program in C++ may catch an error and not read it, just as PyTorch does. */
    if (bytes && sight_has_python_messages())
        atomic_store(&unread_bytes, bytes);
    else
        count(bytes);
}

/* TorchScript puts its own traceback first. The others end a convolution that tried every engine.
 */
static bool tells_of_oom(const char *message)
{
    return strstr(message, "out of memory") || strstr(message, "was unable to find an engine") ||
           strstr(message, "Unable to find a valid cuDNN algorithm");
}

void ooms_note_read(const char *message)
{
    if (!atomic_load(&unread_bytes) || !tells_of_oom(message))
        return;
    uint64_t bytes = atomic_exchange(&unread_bytes, 0);
    if (bytes)
        count(bytes);
}

void ooms_note_raised(const char *message)
{
    /* Nothing reports these beforehand: backend:cudaMallocAsync's, and the runtime's own. */
    if (strstr(message, "Allocation on device ") || strstr(message, "CUDA error: out of memory"))
        count(0);
    else
        ooms_note_read(message);
}

void ooms_forget(void)
{
    atomic_store(&unread_bytes, 0);
}
