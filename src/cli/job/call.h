/* Calls into the driver or NVML by name, so that the command builds without CUDA's headers. */
#pragma once

#include <dlfcn.h>
#include <stddef.h>

/* Zero is success in both APIs, and -1 means that the library or the function is missing. */
#define CALL(library, name, parameters, ...)                                     \
    ({                                                                           \
        int(*function) parameters = (library) ? dlsym((library), (name)) : NULL; \
        function ? function(__VA_ARGS__) : -1;                                   \
    })
