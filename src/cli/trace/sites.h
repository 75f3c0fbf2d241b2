/* The allocation sites of one trace or several, and their call stacks in words. */
#pragma once

#include "cli/trace/object.h"

#include <jansson.h>

struct site_frame {
    struct object *object; /* NULL for code in no file */
    uint64_t address;
};

struct site {
    uint32_t index; /* in `struct sites` */
    uint64_t id;    /* 0 for events that have no stack */
    char id_text[17];
    char *api;
    const struct place_in_code **places; /* NULL until site_stack */
    size_t place_count;
    size_t depth;
    struct site_frame frames[];
};

/* All zero is empty. */
struct sites {
    struct site **items;
    size_t count, capacity;
    struct map by_id, objects;
};

struct object *sites_object(struct sites *sites, const struct trace_module *record);

/* The site with this ID, which is made from the other arguments if it is new. */
struct site *sites_get(struct sites *sites, uint64_t id, const char *api,
                       const struct site_frame *frames, size_t depth);

void sites_free(struct sites *sites);

/* Innermost first, with inlined functions, and never empty. Frames that only pass a request on, in
 * libc, CUDA or a framework's allocator and dispatcher, are left out. */
struct site_stack {
    const struct place_in_code *const *places;
    size_t count;
};

struct site_stack site_stack(struct site *site);

/* The function that is said to have made the request. */
const struct place_in_code *site_place(struct site *site);

/* "load (model.c:42)" or "load (libmodel.so)". The caller frees it. */
char *site_place_text(const struct place_in_code *place);

/* "allocate < add_layer < main": the first name alone is often a wrapper that every site shares.
 * The caller frees it. */
char *site_title(struct site *site);

/* Prints up to `most` lines of the stack. */
void site_print_stack(FILE *out, struct site *site, const char *indent, size_t most);

/* An object with site, api, function, file, line and the whole stack. */
json_t *site_json(struct site *site);
