/* A program whose out-of-memory paths hold one planted bug each. Its arguments name the stages to
 * run; with none it runs them all. */
#include "pacing/pacing.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

/* Each returns 0 to go on. */

static int careful(void)
{
    CUdeviceptr first = 0, second = 0;
    int failed = cuMemAlloc(&first, 2 * MIB) || cuMemAlloc(&second, 4 * MIB);
    if (first)
        cuMemFree(first);
    if (second)
        cuMemFree(second);
    return failed;
}

static int retries(void)
{
    CUdeviceptr buffer;
    for (int i = 0; i < 3; i++) {
        if (cuMemAlloc(&buffer, 8 * MIB) && cuMemAlloc(&buffer, 4 * MIB))
            return 1;
        cuMemFree(buffer);
    }
    return 0;
}

static int unchecked_result(void)
{
    CUdeviceptr buffer = 0;
    cuMemAllocManaged(&buffer, 2 * MIB, CU_MEM_ATTACH_GLOBAL);
    *(volatile char *)buffer = 1;
    cuMemFree(buffer);
    return 0;
}

static int host_double_free(void)
{
    char *volatile staging = malloc(64);
    CUdeviceptr buffer;
    int failed = cuMemAlloc(&buffer, 2 * MIB) != CUDA_SUCCESS;
    if (failed)
        free(staging);
    else
        cuMemFree(buffer);
    free(staging); /* NOLINT(clang-analyzer-unix.Malloc): the planted bug */
    return failed;
}

static int device_double_free(void)
{
    CUdeviceptr input, output;
    if (cuMemAlloc(&input, 2 * MIB))
        return 1;
    int failed = cuMemAlloc(&output, 6 * MIB) != CUDA_SUCCESS;
    cuMemFree(failed ? input : output);
    cuMemFree(input);
    return failed;
}

static int waits_for_ever(void)
{
    CUdeviceptr buffer;
    if (cuMemAlloc(&buffer, 2 * MIB)) {
        puts("waiting for memory");
        fflush(stdout);
        pacing_hang();
    }
    cuMemFree(buffer);
    return 0;
}

static int forgets_to_free(void)
{
    CUdeviceptr weights, gradients;
    if (cuMemAlloc(&weights, 10 * MIB))
        return 1;
    if (cuMemAlloc(&gradients, 12 * MIB))
        return 1;
    cuMemFree(gradients);
    cuMemFree(weights);
    return 0;
}

/* No bug: like a framework's cache, this is never freed. */
static int keeps_a_cache(void)
{
    CUdeviceptr cache;
    return cuMemAlloc(&cache, 64 * MIB) && cuMemAlloc(&cache, 62 * MIB);
}

/* Keeps 64 MiB that it can do without, and gives up so much of that when 32 more are refused. */
static int evict_and_retry(int blocks)
{
    CUdeviceptr spare[8], buffer = 0;
    int count = 0;
    while (count < 8 && !cuMemAlloc(&spare[count], 8 * MIB))
        count++;
    int failed = cuMemAlloc(&buffer, 32 * MIB) != CUDA_SUCCESS;
    while (failed && count && blocks--)
        cuMemFree(spare[--count]);
    failed = failed && cuMemAlloc(&buffer, 32 * MIB);
    while (count)
        cuMemFree(spare[--count]);
    if (!failed)
        cuMemFree(buffer);
    return failed;
}

static int evicts_enough(void)
{
    return evict_and_retry(2);
}

static int evicts_too_little(void)
{
    return evict_and_retry(1);
}

/* Allocates only in the first run in a folder. */
static int first_run_only(void)
{
    FILE *marker = fopen("has-run", "wx");
    return marker && (fclose(marker) || careful());
}

#define STAGE(name) \
    {               \
#name, name \
    }
static const struct {
    const char *name;
    int (*run)(void);
} stages[] = {
    STAGE(careful),
    STAGE(retries),
    STAGE(unchecked_result),
    STAGE(host_double_free),
    STAGE(device_double_free),
    STAGE(waits_for_ever),
    STAGE(forgets_to_free),
    STAGE(keeps_a_cache),
    STAGE(evicts_enough),
    STAGE(evicts_too_little),
    STAGE(first_run_only),
};

static int is_chosen(size_t stage, char **names)
{
    if (!*names)
        return stages[stage].run != first_run_only;
    while (*names && strcmp(*names, stages[stage].name) != 0)
        names++;
    return *names != NULL;
}

int main(int argc, char **argv)
{
    (void)argc;
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 2;
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++) {
        if (is_chosen(i, argv + 1) && stages[i].run()) {
            fprintf(stderr, "out of memory in %s\n", stages[i].name);
            return 3;
        }
    }
    return 0;
}
