/* Finds every process below this one, whatever its group or session. */
#pragma once

#include <sys/types.h>

/* Parents come first. Each returns how many there were. */
size_t descendants_each(void (*visit)(pid_t pid, void *context), void *context);
unsigned descendants_signal(int number);
