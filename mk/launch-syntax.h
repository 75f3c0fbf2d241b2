/* For clang-tidy: what <<<...>>> needs when clang knows of no toolkit. */
#include <cuda_runtime.h>

#undef __global__
#define __global__ __attribute__((global))

extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);
