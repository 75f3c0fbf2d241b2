/* Finds every process below another, whatever its group or session. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* If not, the calls below find none. */
bool descendants_can_be_found(void);

/* Parents come first. Each returns how many there were. */
size_t descendants_each(pid_t root, void (*visit)(pid_t pid, void *context), void *context);
unsigned descendants_signal(pid_t root, int number);

/* The host memory that they hold, leaving out files, which the kernel can drop. */
uint64_t descendants_resident_bytes(pid_t root);
