/* Prints what the CUDA runtime makes of the guard's answers. Run it under a 4 GiB limit. */
#include <cuda_runtime_api.h>
#include <err.h>
#include <stdio.h>

#define LIMIT_BYTES ((size_t)4 << 30)

static void must(cudaError_t status)
{
    if (status != cudaSuccess)
        errx(1, "%s", cudaGetErrorString(status));
}

static size_t free_mib(void)
{
    size_t free_bytes, total_bytes;
    must(cudaMemGetInfo(&free_bytes, &total_bytes));
    return free_bytes >> 20;
}

int main(void)
{
    struct cudaDeviceProp properties;
    must(cudaGetDeviceProperties(&properties, 0));
    printf("totalGlobalMem follows the limit: %s (%zu MiB)\n",
           properties.totalGlobalMem == LIMIT_BYTES ? "yes" : "NO",
           properties.totalGlobalMem >> 20);

    void *memory;
    cudaError_t returned = cudaMalloc(&memory, 2 * LIMIT_BYTES);
    cudaError_t peeked = cudaPeekAtLastError(), taken = cudaGetLastError();
    cudaError_t left = cudaGetLastError();
    printf("last error after a refusal: returned %d, peeked %d, taken %d, then %d\n", returned,
           peeked, taken, left);

    size_t before_mib = free_mib();
    must(cudaMalloc(&memory, (size_t)1 << 30));
    size_t holding_mib = free_mib();
    must(cudaDeviceReset());
    size_t reset_mib = free_mib();
    printf("under the limit, 1 GiB is charged and cudaDeviceReset refunds it: %s (free MiB %zu, "
           "%zu, %zu)\n",
           before_mib >= holding_mib + 1024 && reset_mib + 64 >= before_mib ? "yes" : "NO",
           before_mib, holding_mib, reset_mib);
    return 0;
}
