/* Fills cudaDeviceProp in either generation's layout, whichever toolkit's headers are at hand. */
#pragma once

#include <driver_types.h>

cudaError_t properties_fill(void *properties, int device);
