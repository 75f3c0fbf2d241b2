/* How much memory a graph's allocation nodes need on each device, read from the graph itself. */
#pragma once

#include "shim/driver/driver.h"
#include "shim/state/device.h"

/* The most that is live at once, taking the nodes in the order they were added. The driver needs
 * at least that. `bytes` is by device index, and starts at zero. */
void graph_needs(cu_handle graph, uint64_t bytes[LEDGER_DEVICES]);
