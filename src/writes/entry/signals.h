/* Puts a handler of ours in front of the program's own. A process that needs none gets none. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* It returns false for a signal that is the program's. */
typedef bool signals_handler(siginfo_t *info, void *context);

/* For SIGSEGV or SIGSYS. */
void signals_catch(int number, signals_handler *handler);
