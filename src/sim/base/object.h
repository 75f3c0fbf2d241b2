/* The things that handles point to: checked before use, and destroyed with their owner. */
#pragma once

#include "sim/base/basics.h"
#include "sim/base/tree.h"

struct object;

struct object_type {
    size_t bytes; /* of the structure, which starts with a struct object */
    /* Optional. Releases what the object holds, after its children are gone. */
    void (*finish)(struct object *object);
    bool no_handle; /* found by address instead */
};

struct object {
    struct tree_node by_handle;
    const struct object_type *type;
    struct object *children, *next, **link; /* `link` is the pointer to us in our owner's list */
    uint64_t id;                            /* never reused */
};

/* Zeroed. `owner` is an object or NULL. */
void *object_new(const struct object_type *type, void *owner);

/* `handle` if it is a live object of that type, else NULL. */
void *object_find(const struct object_type *type, const void *handle);

void object_destroy(void *handle);
void object_destroy_children(void *handle);

/* For the calls that do nothing but destroy; `missing` is the result for a bad handle. */
CUresult object_destroy_checked(const struct object_type *type, const void *handle,
                                CUresult missing);

/* calloc that ends the process if the host is out of memory: an error code would pass for a full
 * card. */
void *object_calloc(size_t count, size_t bytes);
