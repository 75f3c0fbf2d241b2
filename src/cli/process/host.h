/* The host memory and the processors that our processes may take. */
#pragma once

#include <stdint.h>

/* The least that the machine and each of our control groups leave, counting caches as free.
 * UINT64_MAX if nothing says. */
uint64_t host_available_bytes(void);

/* Those that we may run on, or fewer under a control group's quota. */
unsigned host_processors(void);
