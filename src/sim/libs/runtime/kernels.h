/* The kernels and device variables that nvcc's start-up code registers. */
#pragma once

#include <cuda.h>
#include <driver_types.h>
#include <vector_types.h>

/* Checks a launch, and finds the driver's function for a kernel's host-side stub. */
cudaError_t kernels_prepare_launch(const void *stub, dim3 grid, dim3 block, CUfunction *function);

cudaError_t kernels_check_variable(const void *symbol, size_t offset, size_t bytes);

/* Called on each read from the device. One that fetches the count a selection kernel has just
 * produced is about to size a tensor with it, which the simulator cannot get right. */
void kernels_note_read(size_t bytes);
