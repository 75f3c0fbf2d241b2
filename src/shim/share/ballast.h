/* BSGUARD_RESERVE: holds the unspent part of the limit, so that neighbours cannot take it. */
#pragma once

#include "shim/device.h"

__attribute__((weak)) void ballast_start(struct device *device);
__attribute__((weak)) void ballast_hand_over(struct device *device);
__attribute__((weak)) bool ballast_release_for_retry(struct device *device, uint64_t bytes,
                                                     unsigned attempt);
__attribute__((weak)) void ballast_stop(void);
