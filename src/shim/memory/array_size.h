/* How much memory an array of a given shape takes. */
#pragma once

#include "shim/base/cuda_abi.h"

/* `levels` is 0 for an array that is not a mipmap. A context on `device` must be current. */
uint64_t array_size(const struct cu_array_3d *shape, unsigned levels, cu_device device);
