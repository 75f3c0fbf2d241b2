/* What NVML does to a process, which warm trials and the look for unguarded programs rely on. */
#pragma once

#include <stdbool.h>

/* Prints the answers. Call it before CUDA has started. */
void probe_nvml(void);

/* The sign by which `bsguard run` tells that a process has a context. */
bool maps_a_device_file(void);
