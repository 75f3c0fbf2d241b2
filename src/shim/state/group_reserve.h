/* BSGUARD_RESERVE in a group: the job's whole limit counts against the quota from the start.
 *
 * Every member of the job carries the promise in its own cell, so it lasts until the last one dies
 * and nothing has to move when memory is allocated or freed. */
#pragma once

#include "shim/state/device.h"

/* Promises `job`'s limit in each of the device's groups, or ends the process with a message. */
void group_reserve_make(const struct device *device, const struct charge *job);
