/* Compiled once for each CUDA generation, so that a library's other objects can serve both. */
#include "sim/libs/generation.h"

const int library_cuda_major = CUDA_GENERATION;
