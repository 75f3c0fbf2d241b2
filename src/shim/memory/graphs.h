/* Graph memory, which arrives at upload or launch and stays charged until it is trimmed. */
#pragma once

#include "shim/state/device.h"

/* Rereads what the driver holds for graphs on this device. */
void graphs_reread(struct device *device);
