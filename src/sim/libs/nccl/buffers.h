/* The device memory that NCCL takes for a communicator. docs/evidence.md has the sources.
 */
#pragma once

#include "sim/libs/nccl/types.h"

/* For its collectives, on the current device. */
enum nccl_status buffers_take(struct communicator *communicator);

/* For sending to and receiving from one rank, the first time. */
enum nccl_status buffers_connect(struct communicator *communicator, int peer);

/* Any thread may call this, and more than once. */
void buffers_release(struct communicator *communicator);
