/* BSGUARD_WARN: a warning, and a signal, when use passes a soft level. */
#pragma once

#include "shim/state/device.h"

/* After every change of footprint, if a level is set. */
void warnings_check(struct device *device);
