/* The host memory that our processes may still take. */
#pragma once

#include <stdint.h>

/* The least that the machine and each of our control groups leave, counting caches as free.
 * UINT64_MAX if nothing says. */
uint64_t host_available_bytes(void);
