/* The shim's own questions to NVML, which it loads only to measure overhead and to learn why the
 * driver has refused a request. */
#pragma once

#include "shim/base/cuda_abi.h"

struct nvml_card {
    const struct uuid *uuid;
    _Atomic(cu_handle) handle; /* NULL until it is first needed */
};

bool nvml_probe_free(struct nvml_card *card, uint64_t *free_bytes);

/* `used` leaves out what the driver keeps for itself. All zero if NVML will not say. */
struct nvml_memory_v2 nvml_probe_memory(struct nvml_card *card);

enum {
    NVML_LIST_MAX = 256
};

struct nvml_list {
    unsigned count;
    struct neighbour items[NVML_LIST_MAX];
};

/* The card's processes that have a figure. False, with an empty list, if NVML will not say. */
bool nvml_probe_processes(struct nvml_card *card, struct nvml_list *list);

/* The figure of the one entry that has this PID, or 0. */
uint64_t nvml_list_bytes(const struct nvml_list *list, unsigned pid);

/* Whether we are in the machine's first PID namespace, where NVML's PIDs are certainly ours. */
bool nvml_probe_pids_are_ours(void);
