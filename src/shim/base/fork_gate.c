#include "shim/base/fork_gate.h"

#include "common/sys.h"
#include "shim/base/guest.h"

#include <stdatomic.h>

/* Bounded, because a thread inside may itself be waiting for the one that forks. */
#define PATIENCE_NS SECOND_NS
#define PAUSE_NS 20000

static PER_PROCESS atomic_int inside_count, closed_count;
static THREAD_LOCAL unsigned depth;

void fork_gate_enter(void)
{
    if (depth++)
        return;
    for (atomic_fetch_add(&inside_count, 1); atomic_load(&closed_count);
         atomic_fetch_add(&inside_count, 1)) {
        atomic_fetch_sub(&inside_count, 1);
        sys_sleep(PAUSE_NS);
    }
}

void fork_gate_leave(void)
{
    if (!--depth)
        atomic_fetch_sub(&inside_count, 1);
}

/* The forking thread passes freely, since other fork handlers may call CUDA. */
void fork_gate_close(void)
{
    depth++;
    atomic_fetch_add(&closed_count, 1);
    for (uint64_t waited_ns = 0; atomic_load(&inside_count) > 0 && waited_ns < PATIENCE_NS;
         waited_ns += PAUSE_NS)
        sys_sleep(PAUSE_NS);
}

/* A child's counts were zeroed. */
void fork_gate_open(void)
{
    depth--;
    if (atomic_load(&closed_count))
        atomic_fetch_sub(&closed_count, 1);
}
