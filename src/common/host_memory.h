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

/* What is free for a GPU whose memory is the host's own. CUDA's figure leaves out the page cache,
 * which the kernel gives up on demand. */
uint64_t host_memory_free_for_gpu(uint64_t cuda_free_bytes, uint64_t cuda_total_bytes);
