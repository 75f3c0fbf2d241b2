/* The driver's types, with every variant under its own name, and common checks and arithmetic. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include "sim/base/settings.h"

#define PAGE_BYTES (2 * SIM_MIB)

/* More than any card holds, and small enough that sums and rounding cannot overflow. */
#define MOST_BYTES ((uint64_t)1 << 50)

#define TRY(call)                   \
    do {                            \
        CUresult failure_ = (call); \
        if (failure_)               \
            return failure_;        \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* Checks an output pointer and writes through it. */
#define PUT(pointer, value) \
    ((pointer) ? (*(pointer) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline uint64_t round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* a * b, or just over MOST_BYTES. */
static inline uint64_t capped_product(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? MOST_BYTES + 1
                                                  : smaller(product, MOST_BYTES + 1);
}
