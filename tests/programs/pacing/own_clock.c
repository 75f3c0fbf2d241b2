/* A program's own clock, which the simulator reads too. These take the place of libc's functions.
 */
#include "pacing.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <time.h>

#define LIBC(function)                                \
    ({                                                \
        static __typeof__(&function) real;            \
        real ?: (real = dlsym(RTLD_NEXT, #function)); \
    })

static bool is_driven;
static struct timespec driven;

void pacing_drive_own_clock(void)
{
    clock_gettime(CLOCK_MONOTONIC, &driven);
    is_driven = true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (!is_driven || clock != CLOCK_MONOTONIC)
        return LIBC(clock_gettime)(clock, now);
    *now = driven;
    return 0;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    if (!is_driven || clock != CLOCK_MONOTONIC || flags != TIMER_ABSTIME)
        return LIBC(clock_nanosleep)(clock, flags, time, left);
    if (time->tv_sec != driven.tv_sec ? time->tv_sec > driven.tv_sec
                                      : time->tv_nsec > driven.tv_nsec)
        driven = *time;
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
