/* A slot clears at its owner's death, which can be before the driver has freed its memory. */
#pragma once

#include "shim/state/device.h"

/* After the driver has refused so many bytes: whether to ask again, because they may be about to
 * come back or may just have. `was_last` starts as false, and is kept from one try to the next. */
bool late_return_await(struct device *device, uint64_t bytes, bool *was_last);
