/* Words the list of processes that NVML shows on a card. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Laid out as NVML's nvmlProcessInfo_v2_t. */
struct neighbour {
    unsigned pid;
    uint64_t used_bytes;
    unsigned gpu_instance, compute_instance;
};

/* "process 123 (python, 14.6 GiB) and 2 more", which names the largest; or "" if there is only this
 * process. A name or a size that cannot be known is left out. */
void neighbours_describe(const struct neighbour *list, size_t count, char *text, size_t size);
