/* For the children that load the driver and NVML. */
#pragma once

#include "common/neighbours.h"

#include <dlfcn.h>

/* By name, so that the command builds without CUDA's headers. Zero is success in both APIs, and -1
 * means that the library or the function is missing. */
#define CALL(library, name, parameters, ...)                                     \
    ({                                                                           \
        int(*function) parameters = (library) ? dlsym((library), (name)) : NULL; \
        function ? function(__VA_ARGS__) : -1;                                   \
    })

/* Those that compute on a card, and those that draw. Returns how many. */
unsigned driver_list_processes(void *nvml, void *card, struct neighbour *list, unsigned most);
