/* The command's side of its clock. It reads the time through syscall(), whose place this takes. */
#include "pacing.h"

#include "common/sys.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/param.h>

/* The command takes a longer gap between two readings for a suspension, and does not count it. */
#define STRIDE_NS (250 * MS_NS)

static uint64_t skipped_ns(struct pacing_clock *clock)
{
    uint64_t own = (uint64_t)getpid(), first = 0;
    if (atomic_compare_exchange_strong(&clock->command_pid, &first, own) || first == own) {
        uint64_t so_far_ns = clock->skipped_ns, wanted_ns = clock->wanted_ns;
        clock->skipped_ns += wanted_ns > so_far_ns ? MIN(wanted_ns - so_far_ns, STRIDE_NS) : 0;
    }
    clock->readings++;
    return clock->skipped_ns;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's name is reserved
__attribute__((no_sanitize_address)) long syscall(long number, ...)
{
    static long (*real)(long, ...);
    if (!real)
        real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (pacing_clock && number == SYS_clock_gettime && (clockid_t)words[0] == CLOCK_MONOTONIC) {
        struct timespec *now = (struct timespec *)words[1];
        uint64_t ns = (uint64_t)now->tv_nsec + skipped_ns(pacing_clock);
        *now = (struct timespec){now->tv_sec + (time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)};
    }
    return result;
}
