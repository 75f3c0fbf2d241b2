#include "shim/watch/squeeze.h"

#include "common/limit.h"
#include "shim/state/device.h"

/* Stands for the lines of PyTorch's allocator on a stack; 0 if there are none. */
static uint64_t route_of(const struct stack *stack)
{
    uint64_t route = 0;
    for (int i = 0; stack && i < stack->inner_depth; i++)
        if (stack->frames[i].module && strstr(stack->frames[i].module->path, "/libc10_cuda"))
            route = hash_add(route, stack->frames[i].address);
    return route;
}

/* With no room at all, a handler that only asks for less could never recover. */
static uint64_t ceiling_for(const struct event *event)
{
    return device_requested(event->device) + event->bytes / 2;
}

void squeeze_begin(struct squeeze *squeeze, const struct event *event, const struct stack *stack)
{
    uint64_t route = route_of(stack);
    *squeeze = (struct squeeze){event->device,
                                ceiling_for(event),
                                route ? &guest_thread : NULL,
                                route ? stack->script : NULL,
                                event->bytes,
                                route};
}

uint64_t squeeze_room(const struct squeeze *squeeze, const struct device *device)
{
    return device == squeeze->device ? excess(squeeze->ceiling_bytes, device_requested(device))
                                     : LIMIT_NONE;
}

/* PyTorch empties its cache and asks again, from another of its lines, before it tells the program.
 * What that gives back is taken away too, or the program might never see the error. */
bool squeeze_refuses(struct squeeze *squeeze, const struct event *event, const struct stack *stack)
{
    if (squeeze->thread == &guest_thread) {
        uint64_t route = route_of(stack);
        if (route && route != squeeze->route && stack->script == squeeze->script &&
            event->bytes == squeeze->bytes && event->device == squeeze->device)
            squeeze->ceiling_bytes = lesser(squeeze->ceiling_bytes, ceiling_for(event));
        else
            squeeze->thread = NULL;
    }
    return event->bytes > squeeze_room(squeeze, event->device);
}
