/* Takes the machine's speed out of the tests of `find` and `torture`. The test programs link these,
 * and Python loads them from pacing.so. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define PACING_LEAD_STEPS 8

/* Call after each step's launches. In a trial, it waits until the command has read all but the last
 * PACING_LEAD_STEPS steps, so a trial runs at most that far past the step at which it is stopped.
 */
void pacing_step(void);

/* In a trial, waits until the command has read every launch so far. */
void pacing_await_command(void);

/* From now on this process's clock, and so the simulated card's, moves only when it sleeps, which
 * takes no time. Not for a real driver. */
void pacing_drive_own_clock(void);

/* The command's clock, in the file that TEST_CLOCK names. Processes that have pacing.so preloaded
 * are `skipped_ns` ahead of the machine. tests/support/pacing.py has the same layout. */
struct pacing_clock {
    _Atomic uint64_t skipped_ns, wanted_ns;
    _Atomic uint64_t command_pid; /* the first to read it, whose readings move it to `wanted_ns` */
    _Atomic uint64_t readings;
};

/* NULL without TEST_CLOCK. */
extern struct pacing_clock *pacing_clock;

/* Returns when the command has lived through that many seconds more. */
void pacing_spend(unsigned seconds);

/* Lets the command's time run until this process is ended. */
_Noreturn void pacing_hang(void);
