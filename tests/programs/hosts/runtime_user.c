/* Uses the CUDA runtime, as a program or as a plugin. It declares what it calls, so that it can be
 * linked to a runtime of any major version. */
#include <stddef.h>
#include <stdio.h>

int cudaMalloc(void **address, size_t bytes);
int cudaFree(void *address);
int cudaGetLastError(void);

int runtime_allocate(size_t bytes)
{
    void *address = NULL;
    int result = cudaMalloc(&address, bytes);
    return result ? result : cudaFree(address);
}

int runtime_last_error(void)
{
    return cudaGetLastError();
}

int main(void)
{
    int small = runtime_allocate(1 << 20), large = runtime_allocate((size_t)2 << 30);
    int first = cudaGetLastError(), second = cudaGetLastError();
    printf("%d %d %d %d\n", small, large, first, second);
    return 0;
}
