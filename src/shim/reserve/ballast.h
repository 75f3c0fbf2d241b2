/* BSGUARD_RESERVE: holds the unspent part of the limit, so that neighbours cannot take it.
 *
 * One process of a job holds it on each device. A thread there follows what the others allocate and
 * free; a thread in each of the others takes over if the holder dies. */
#pragma once

#include "shim/state/device.h"

/* Once a context exists: takes the unspent limit, or ends the process with a message. */
void ballast_start(struct device *device);

/* Makes room for a published reservation before its driver call, or takes freed memory back. */
void ballast_hand_over(struct device *device);

/* After the driver ran out of memory: releases more, and returns whether to call it again. */
bool ballast_release_for_retry(struct device *device, uint64_t bytes, unsigned attempt);

/* At exit. It never calls the driver, and no thread of ours does afterwards. */
void ballast_stop(void);
