/* The allocation sites of one trace or several, and their call stacks in words. */
#pragma once

#include "cli/trace/script.h"

#include <jansson.h>

struct site_frame {
    struct object *object; /* NULL for code in no file */
    uint64_t address;
};

struct site_script {
    const struct script_frame **frames; /* innermost first */
    size_t depth;                       /* 0 for a site outside Python */
    size_t inner_depth;                 /* the native frames inside the innermost of them */
};

struct site {
    uint32_t index; /* in `struct sites` */
    uint64_t id;    /* 0 for events that have no stack */
    char id_text[17];
    char *api;
    const struct place_in_code **places; /* NULL until site_stack */
    size_t place_count;
    struct site_script script;
    /* The innermost frame of the user's own, or failing that of a library; NULL outside Python. */
    const struct script_frame *line;
    /* The innermost frame of a library that this line called, or NULL. */
    const struct script_frame *called;
    size_t depth;
    struct site_frame frames[];
};

/* All zero is empty. */
struct sites {
    struct site **items;
    size_t count, capacity;
    struct map by_id, objects, script_frames;
};

struct object *sites_object(struct sites *sites, const struct trace_module *record);

/* The site with this ID, which is made from the other arguments if it is new. `script` may be NULL.
 */
struct site *sites_get(struct sites *sites, uint64_t id, const char *api,
                       const struct site_frame *frames, size_t depth,
                       const struct site_script *script);

void sites_free(struct sites *sites);

/* Innermost first, with inlined functions, and never empty. Frames that only pass a request on, in
 * libc, CUDA or a framework's allocator and dispatcher, are left out. For a site in Python it is
 * the operator, and then every Python frame but plumbing. */
struct site_stack {
    const struct place_in_code *const *places;
    size_t count;
};

struct site_stack site_stack(struct site *site);

/* What sites are grouped by: the user's line, or outside Python the site itself. */
static inline uint64_t site_line_key(const struct site *site)
{
    return site->line ? (uintptr_t)site->line : (uintptr_t)site;
}

/* The function, or the user's line, that is said to have made the request. */
const struct place_in_code *site_place(struct site *site);

/* "load (model.c:42)" or "load (libmodel.so)". The caller frees it. */
char *site_place_text(const struct place_in_code *place);

/* The same for site_place. */
char *site_line_text(struct site *site);

/* "allocate < add_layer < main": the first name alone is often a wrapper that every site shares.
 * In Python it is the user's line. The caller frees it. */
char *site_title(struct site *site);

/* Prints up to `most` lines of the stack. In Python they start at the user's own line, after one
 * more for what that called. */
void site_print_stack(FILE *out, struct site *site, const char *indent, size_t most);

/* Whether one of the native frames inside Python's, or any if there is no Python, matches. */
bool site_has_object(const struct site *site, const char *glob);
bool site_has_function(const struct site *site, const char *glob);

/* An object with site_place's function, file and line. */
json_t *site_place_json(struct site *site);

/* An object with site, api, function, file, line and the whole stack. */
json_t *site_json(struct site *site);
