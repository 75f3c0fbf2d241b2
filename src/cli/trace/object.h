/* A program or library file, and the function, file and line of an address in it, through libdw. */
#pragma once

#include "cli/trace/map.h"
#include "cli/trace/symbols.h"
#include "common/trace_format.h"

/* One function on a stack. An address yields several when calls were inlined. */
struct place_in_code {
    char *function; /* demangled, with no parameters; "FILE+0x1234" if it has no name */
    char *file;     /* NULL without debug information */
    int line;
    const char *object_name;
    struct place_in_code *caller; /* the function that this one was inlined into, or NULL */
    char *text;                   /* "forward (model.py:42)" for a Python frame; otherwise NULL */
};

/* Its name in a graph: a native function's calls are one, and a Python function's lines are not. */
static inline const char *place_name(const struct place_in_code *place)
{
    return place->text ?: place->function;
}

struct object {
    char *path, *name;
    size_t build_id_bytes;
    unsigned char build_id[TRACE_MAX_BUILD_ID];
    bool opened;
    struct Dwfl *session;
    struct Dwfl_Module *module; /* NULL if the file is missing, or is not the one that ran */
    struct symbols symbols;
    struct map places;
};

struct object *object_new(const struct trace_module *record);
bool object_is(const struct object *object, const struct trace_module *record);
void object_free(struct object *object);

/* The innermost function that made the call which returns to `address`. The object keeps it. The
 * first use opens the file, and warns if that is not the one that was traced. */
const struct place_in_code *object_look_up(struct object *object, uint64_t address);
