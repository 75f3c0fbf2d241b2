/* One request for device memory, or its end, as fault rules and the trace see it. */
#pragma once

#include <stdint.h>

enum event_kind {
    EVENT_GRANTED,
    EVENT_FREED, /* also by the end of its context */
    EVENT_REFUSED,
    EVENT_DRIVER_REFUSED,
    EVENT_INJECTED,
    EVENT_FOOTPRINT, /* the footprint changed with no request: overhead, a trimmed pool */
    EVENT_BAD_FREE,  /* the driver rejected it, as it does a second free; only `api` and `key` */
};

/* Which table `key` belongs to: an address and a handle may be the same number. */
enum event_space {
    SPACE_ADDRESS,
    SPACE_ARRAY,
    SPACE_HANDLE,
    SPACE_GRAPH, /* key is the device's index; each grant adds to it, and one free ends them all */
};

struct device;

struct event {
    const char *api;         /* the driver function, with no suffix: "cuMemAlloc" */
    const char *runtime_api; /* "cudaMalloc" if the call came through that, or NULL */
    struct device *device;
    uint64_t bytes; /* requested */
    enum event_space space;
    uint64_t key; /* names a granted allocation until it is freed */
};
