/* Takes as many MiB as its argument says, and names the glibc that it runs on. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>

static int take_the_batch(size_t bytes)
{
    void *runtime = dlopen("libcudart.so.13", RTLD_NOW), *memory;
    int (*allocate)(void **, size_t) = runtime ? dlsym(runtime, "cudaMalloc") : NULL;
    return allocate ? allocate(&memory, bytes) : -1;
}

int main(int argc, char **argv)
{
    printf("glibc %s\n", gnu_get_libc_version());
    return argc != 2 || take_the_batch(strtoul(argv[1], NULL, 10) << 20) != 0;
}
