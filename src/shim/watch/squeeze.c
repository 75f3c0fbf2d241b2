#include "shim/watch/squeeze.h"

#include "common/limit.h"
#include "shim/state/device.h"

static bool is_from_pytorchs_allocator(const struct stack *stack)
{
    for (int i = 0; stack && i < stack->inner_depth; i++)
        if (stack->frames[i].module && strstr(stack->frames[i].module->path, "/libc10_cuda"))
            return true;
    return false;
}

/* With no room at all, a handler that only asks for less could never recover. */
void squeeze_begin(struct squeeze *squeeze, const struct event *event, const struct stack *stack)
{
    *squeeze = (struct squeeze){event->device, device_requested(event->device) + event->bytes / 2,
                                is_from_pytorchs_allocator(stack) ? &guest_thread : NULL};
}

uint64_t squeeze_room(const struct squeeze *squeeze, const struct device *device)
{
    return device == squeeze->device ? excess(squeeze->ceiling_bytes, device_requested(device))
                                     : LIMIT_NONE;
}

/* PyTorch empties its cache and asks again before it tells the program. What that gives back is
 * taken away too, or the program might never see the error. */
bool squeeze_refuses(struct squeeze *squeeze, const struct event *event, const struct stack *stack)
{
    if (event->device == squeeze->device && squeeze->retrying_thread == &guest_thread) {
        squeeze->retrying_thread = NULL;
        if (is_from_pytorchs_allocator(stack))
            squeeze_begin(squeeze, event, stack);
    }
    return event->bytes > squeeze_room(squeeze, event->device);
}

void squeeze_note_asked_free(struct squeeze *squeeze)
{
    if (squeeze->retrying_thread == &guest_thread)
        squeeze->retrying_thread = NULL;
}
