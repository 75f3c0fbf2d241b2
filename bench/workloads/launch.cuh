/* Lets one kernel source compile both as CUDA and, for the tests, as plain C for the host.
 *
 * A kernel is one FOR_EACH loop whose rounds are independent: no shared memory, no barriers, and
 * no element written by two rounds except through ATOMIC_ADD. */
#pragma once

#include "kernels.h"

#include <math.h>

#ifdef __CUDACC__

static inline unsigned launch_blocks(int64_t count)
{
    const int64_t most = 16384, blocks = (count + 255) / 256;
    return (unsigned)(blocks < most ? blocks : most);
}

#define KERNEL static __global__
#define HELPER static inline __device__
#define ATOMIC_ADD(target, value) atomicAdd(target, value)
#define FOR_EACH(i, count)                                                        \
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < (count); \
         i += (int64_t)gridDim.x * blockDim.x)
#define LAUNCH(kernel, count, ...)                                 \
    do {                                                           \
        kernel<<<launch_blocks(count), 256>>>(count, __VA_ARGS__); \
        device_check_launch(#kernel);                              \
    } while (0)

#else

/* The tests run the rounds in both directions, which shows one round depending on another. */
extern bool host_runs_backwards;

#define KERNEL static
#define HELPER static inline
#define ATOMIC_ADD(target, value) (*(target) += (value))
#define FOR_EACH(i, count)                                                       \
    for (int64_t i = host_runs_backwards ? (count)-1 : 0; i >= 0 && i < (count); \
         i += host_runs_backwards ? -1 : 1)
#define LAUNCH(kernel, count, ...) kernel(count, __VA_ARGS__)

#endif

/* Shifted by the largest value, so that exp cannot overflow. */
HELPER real log_sum_exp(const real *x, int64_t count)
{
    real largest = x[0], sum = 0;
    for (int64_t i = 1; i < count; i++)
        largest = x[i] > largest ? x[i] : largest;
    for (int64_t i = 0; i < count; i++)
        sum += exp(x[i] - largest);
    return largest + log(sum);
}
