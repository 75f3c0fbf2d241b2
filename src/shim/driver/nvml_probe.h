/* The shim's own questions to NVML, which it loads only to measure overhead. */
#pragma once

#include "shim/state/device.h"

bool nvml_probe_free(const struct device *device, uint64_t *free_bytes);

enum {
    NVML_LIST_MAX = 256
};

struct nvml_list {
    unsigned count;
    struct nvml_process items[NVML_LIST_MAX];
};

/* The card's processes that have a figure. False, with an empty list, if NVML will not say. */
bool nvml_probe_processes(const struct device *device, struct nvml_list *list);

/* The figure of the one entry that has this PID, or 0. */
uint64_t nvml_list_bytes(const struct nvml_list *list, unsigned pid);

/* Whether we are in the machine's first PID namespace, where NVML's PIDs are certainly ours. */
bool nvml_probe_pids_are_ours(void);
