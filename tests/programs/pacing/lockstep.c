/* Keeps a trial in step with the command that reads its launches. */
#include "pacing.h"

#include "common/launch_ring.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOK_US 500

static struct {
    pid_t pid;
    const struct launch_ring *ring;
    uint64_t steps, launches_at[PACING_LEAD_STEPS];
} own;

/* The command removes the ring's name, so it is found among our mappings. */
static const struct launch_ring *own_ring(void)
{
    if (own.pid != getpid())
        own = (typeof(own)){.pid = getpid()};
    FILE *maps = !own.ring && getenv("BSGUARD_LAUNCHES") ? fopen("/proc/self/maps", "re") : NULL;
    if (!maps)
        return own.ring;
    char *line = NULL;
    for (size_t size = 0; !own.ring && getline(&line, &size, maps) > 0;) {
        const struct launch_ring *ring = (void *)strtoull(line, NULL, 16);
        if (strstr(line, "/" LAUNCH_RING_PREFIX) && ring->pid == (uint32_t)own.pid)
            own.ring = ring;
    }
    free(line);
    fclose(maps);
    return own.ring;
}

/* The command zeroes each entry that it takes. */
static void await_taken(uint64_t launches)
{
    while (launches && own.ring->entries[(launches - 1) % LAUNCH_RING_ENTRIES])
        usleep(LOOK_US);
}

void pacing_step(void)
{
    if (!own_ring())
        return;
    uint64_t *oldest = &own.launches_at[own.steps++ % PACING_LEAD_STEPS];
    await_taken(*oldest);
    *oldest = own.ring->launches;
}

void pacing_await_command(void)
{
    if (own_ring())
        await_taken(own.ring->launches);
}
