/* The exported hooks, and what a lookup needs in order to choose among them. */
#pragma once

#include "shim/driver.h"

enum default_stream {
    STREAM_ANY,
    STREAM_LEGACY,
    STREAM_PER_THREAD,
};

struct export_info {
    const char *base_name;
    int first_version;
    enum default_stream stream;
    void *function;
};

extern const struct export_info exports[FN_HOOK_COUNT];

/* False for a kernel launch outside a trial: the host then gets the driver's own pointer. */
bool exports_wanted(enum function id);
