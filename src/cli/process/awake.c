#include "cli/process/awake.h"

#include <signal.h>

/* A frozen cgroup or a paused virtual machine wakes with no signal, so only the gap shows it. */
#define FROZEN_NS (5 * AWAKE_LONGEST_SLEEP_NS)

static volatile sig_atomic_t continued;
static uint64_t read_at_ns, awake_ns, pauses;

static void on_continue(int number)
{
    (void)number;
    continued = 1;
}

static void start(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCONT);
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = on_continue, .sa_flags = SA_RESTART},
              NULL);
    sigprocmask(SIG_UNBLOCK, &wanted, NULL);
    read_at_ns = awake_ns = sys_now_ns();
}

uint64_t awake_now_ns(void)
{
    if (!read_at_ns)
        start();
    uint64_t now_ns = sys_now_ns(), gap_ns = now_ns - read_at_ns;
    if (continued) {
        continued = 0;
        now_ns = sys_now_ns(); /* the stop may have come after the reading above */
        pauses++;
    } else if (gap_ns > FROZEN_NS) {
        awake_ns += AWAKE_LONGEST_SLEEP_NS; /* if we are only slow, timeouts must still come */
        pauses++;
    } else {
        awake_ns += gap_ns;
    }
    read_at_ns = now_ns;
    return awake_ns;
}

uint64_t awake_pauses(void)
{
    awake_now_ns();
    return pauses;
}
