/* Compiled once for each CUDA generation, so that a library's other objects can serve both. */
#include "sim/libs/generation.h"

#ifndef CUDA_GENERATION
#define CUDA_GENERATION 13
#endif

const int library_cuda_major = CUDA_GENERATION;
