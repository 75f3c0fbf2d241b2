/* The CUDA generation, 12 or 13, of a library that is linked once for each. */
#pragma once

extern const int library_cuda_major;
