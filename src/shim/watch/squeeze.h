/* The shortage that a rule with then=squeeze begins: a ceiling on one device's requested bytes.
 *
 * Those, and not the footprint, so that neither a shared page nor a pool's idle memory serves a
 * retry, and a kernel that is loaded later changes nothing. */
#pragma once

#include "shim/watch/stack.h"

/* All zero has not begun. The caller guards it. */
struct squeeze {
    const struct device *device;
    uint64_t ceiling_bytes;

    /* The request that began it, while PyTorch's allocator may yet repeat it. */
    const void *thread; /* or NULL */
    const struct script *script;
    uint64_t bytes, route;
};

/* At the request that has just been failed. `stack` may be NULL. */
void squeeze_begin(struct squeeze *squeeze, const struct event *event, const struct stack *stack);

bool squeeze_refuses(struct squeeze *squeeze, const struct event *event, const struct stack *stack);

/* What may still be requested on a device, or LIMIT_NONE. */
uint64_t squeeze_room(const struct squeeze *squeeze, const struct device *device);
