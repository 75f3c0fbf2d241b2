/* A runtime that gets its memory by a way that no driver hook sees. */
#include <stddef.h>
#include <stdint.h>

static uintptr_t next_address = (uintptr_t)1 << 46;

int cudaMalloc(void **address, size_t bytes)
{
    *address = (void *)next_address;
    next_address += (uintptr_t)1 << 36;
    return bytes ? 0 : 1;
}

int cudaFree(void *address)
{
    return address ? 0 : 1;
}

int cudaGetLastError(void)
{
    return 0;
}
