/* Graph memory, which arrives at upload or launch and stays charged until it is trimmed. */
#pragma once

#include "shim/account/account.h"

/* Notes what an executable graph's allocation nodes need, for as long as it lives. */
void graphs_add(cu_handle exec, cu_handle graph);
void graphs_forget(cu_handle exec);

/* Passes an upload or launch on, once the graph's memory is paid for. */
cu_result graphs_gate(const char *api, cuGraphLaunch_type *next, cu_handle exec, cu_handle stream,
                      bool per_thread);

/* Rereads what the driver holds for graphs on this device. */
void graphs_reread(struct device *device);
