/* What the shim's benchmark programs share. */
#pragma once

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <time.h>

static inline void must(int result)
{
    if (result)
        errx(EXIT_FAILURE, "a driver call returned %d", result);
}

/* Loads the driver and makes a context. */
static inline void *start_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
    must(!driver);
    must(((int (*)(unsigned))dlsym(driver, "cuInit"))(0));
    must(((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0));
    must(((int (*)(void *))dlsym(driver, "cuCtxSetCurrent"))(context));
    return driver;
}

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}
