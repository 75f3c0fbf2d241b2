/* How full the machine's own memory is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct host_memory {
    uint64_t used_bytes; /* all that is not available to a new program */
    uint64_t total_bytes;
};

/* False where /proc is missing. It allocates nothing, so the shim can call it too. */
bool host_memory_read(struct host_memory *memory);
