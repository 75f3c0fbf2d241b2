/* The processes that NVML shows on a card: who they are, and how to name them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Laid out as NVML's nvmlProcessInfo_v2_t. */
struct neighbour {
    unsigned pid;
    uint64_t used_bytes;
    unsigned gpu_instance, compute_instance;
};

/* 0 if NVML has no figure. */
static inline uint64_t neighbour_bytes(const struct neighbour *one)
{
    return one->used_bytes == UINT64_MAX ? 0 : one->used_bytes;
}

/* A process that both computes and draws is listed twice. */
bool neighbour_is_repeat(const struct neighbour *list, const struct neighbour *one);

/* Whether the process has a file mapped whose path holds `text`: 1 or 0, or -1 if we may not look.
 */
int neighbour_has_mapped(unsigned pid, const char *text);

/* In a container NVML may give the host's PIDs, which here are nobody's or an innocent's. */
bool neighbours_have_our_pids(const struct neighbour *list, size_t count);

struct neighbour_identity {
    char command[17];
    uint32_t uid;
    uint32_t inner_pid; /* in its own PID namespace */
};

/* False if there is no such process, or it is hidden from us. */
bool neighbour_identify(unsigned pid, struct neighbour_identity *identity);

/* "process 123 (python, 14.6 GiB) and 2 more", which names the largest, with its user unless that
 * is ours; or "" if there is only this process. What cannot be known is left out. */
void neighbours_describe(const struct neighbour *list, size_t count, char *text, size_t size);
