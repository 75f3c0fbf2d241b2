/* What the cases that hold the simulated driver to its documented behaviour share. */
#pragma once

#include "../expect.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#define MIB ((size_t)1 << 20)
#define CARD_BYTES (1024 * MIB) /* start() leaves this much of a larger card */

#define OK(call) EXPECT((call) == CUDA_SUCCESS)
#define FAILS(error, call) EXPECT((call) == CUDA_ERROR_##error)

/* A case that is never put to a real card. It needs the simulator's settings or its way with
 * values, has neighbours, or asks for more managed memory than is free, which can hang a card. */
#define SIM_CASE(name)                \
    {                                 \
        "simulated_only." #name, name \
    }

/* A real driver takes pages of its own for streams, graphs and green contexts, and never grants the
 * last few that it reports as free. An H100 took up to 6 MiB in these cases, and kept back 4. */
#define DRIVERS_OWN_BYTES (has_counts() ? 0 : 8 * MIB)
#define EXPECT_ABOUT(bytes) EXPECT(used_bytes() - (bytes) <= DRIVERS_OWN_BYTES)

/* An expectation of the simulator's own counts, which a real driver does not have. */
#define EXPECT_COUNT(function, bytes) EXPECT(!has_counts() || count_of(function) == (bytes))

extern const struct test_case memory_cases[], pool_cases[], graph_cases[], process_cases[];

/* Initialises the driver and makes the first device's primary context current. */
CUcontext start(void);

bool has_counts(void);
size_t used_bytes(void);
CUdeviceptr allocate(size_t bytes);
CUstream new_stream(unsigned flags);
CUfunction any_kernel(void);
CUresult launch(CUfunction kernel, CUstream stream);
CUresult try_physical(CUmemGenericAllocationHandle *handle, size_t bytes,
                      CUmemLocationType location, bool is_shareable, bool is_for_arrays);
CUmemGenericAllocationHandle create_physical(size_t bytes);

/* One of the simulator's bssim_*_bytes counts, for the first device. */
uint64_t count_of(const char *function);
