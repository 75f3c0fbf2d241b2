#include "cli/process/interrupt.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t caught;

static void remember(int number)
{
    if (!caught)
        caught = number;
}

void interrupt_catch(void)
{
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction old, action = {.sa_handler = remember, .sa_flags = SA_RESTART};
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

void interrupt_release(void)
{
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == remember)
            signal(numbers[i], SIG_DFL);
    }
}

int interrupt_signal(void)
{
    return caught;
}

void interrupt_exit(void)
{
    fflush(NULL);
    signal(caught, SIG_DFL);
    raise(caught);
    exit(128 + caught); /* a container's first process cannot be ended by its own signal */
}
