/* One member at a time may make a call that could take a shared limit over.
 *
 * A turn is no lock, and stands in no ordinary request's way: one that lasts is taken over. */
#pragma once

#include "shim/state/device.h"

/* Returns the ledgers in which it took one, for turn_give. */
unsigned turn_take(const struct device *device);
void turn_give(const struct device *device, unsigned taken);
