/* The shim's own questions to NVML, which it loads only to measure overhead. */
#pragma once

#include "shim/device.h"

bool nvml_probe_free(const struct device *device, uint64_t *free_bytes);

/* The bytes of the listed process that has our PID. False if there is none. */
bool nvml_probe_own_use(const struct device *device, uint64_t *used_bytes);

/* Whether we are in the machine's first PID namespace, where NVML's PIDs are certainly ours. */
bool nvml_probe_pids_are_ours(void);
