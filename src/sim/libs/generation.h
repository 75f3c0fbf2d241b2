/* What each simulated library has in common: a CUDA generation, and functions that it refuses. */
#pragma once

/* 12 or 13, for the libraries that are linked once for each. */
extern const int library_cuda_major;

/* Each library defines this: it notes the call and returns its own "not supported" status. */
int library_refuse(const char *function);

/* Weak, so that a list may name every function of a library and the modelled ones win. */
#define UNSUPPORTED(name)                \
    __attribute__((weak)) int name(void) \
    {                                    \
        return library_refuse(#name);    \
    }
