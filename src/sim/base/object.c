#include "sim/base/object.h"

#include <stdio.h>
#include <stdlib.h>

static struct tree_node *handles;

void *object_calloc(size_t count, size_t bytes)
{
    void *memory = calloc(larger(count, 1), bytes);
    if (!memory) {
        fputs("bsguard simulator: the host has no memory left\n", stderr);
        abort();
    }
    return memory;
}

void *object_new(const struct object_type *type, void *owner)
{
    static uint64_t last_id;
    struct object *object = object_calloc(1, type->bytes);
    object->type = type;
    object->id = ++last_id;
    if (!type->no_handle)
        tree_insert(&handles, &object->by_handle, (uintptr_t)object);
    if (owner) {
        object->link = &((struct object *)owner)->children;
        object->next = *object->link;
        if (object->next)
            object->next->link = &object->next;
        *object->link = object;
    }
    return object;
}

void *object_find(const struct object_type *type, const void *handle)
{
    struct object *object = (struct object *)tree_find(handles, (uintptr_t)handle);
    return object && object->type == type ? object : NULL;
}

void object_destroy_children(void *handle)
{
    struct object *object = handle;
    while (object->children)
        object_destroy(object->children); // NOLINT(clang-analyzer-unix.Malloc): it unlinks itself
}

void object_destroy(void *handle)
{
    struct object *object = handle;
    if (object->link) {
        *object->link = object->next;
        if (object->next)
            object->next->link = object->link;
    }
    object_destroy_children(object);
    if (!object->type->no_handle)
        tree_remove(&handles, &object->by_handle);
    if (object->type->finish)
        object->type->finish(object);
    free(object);
}

CUresult object_destroy_checked(const struct object_type *type, const void *handle,
                                CUresult missing)
{
    void *object = object_find(type, handle);
    if (!object)
        return missing;
    object_destroy(object);
    return CUDA_SUCCESS;
}
