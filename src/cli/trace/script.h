/* A Python frame, and whose code it is. */
#pragma once

#include "cli/trace/object.h"

enum script_owner {
    SCRIPT_USER,
    SCRIPT_LIBRARY,   /* an installed package */
    SCRIPT_FRAMEWORK, /* PyTorch, Python's own library, and generated code */
    SCRIPT_PLUMBING,  /* only passes a call on, and is never shown */
};

struct script_frame {
    struct place_in_code place; /* its text names a package's file from the package's top */
    enum script_owner owner;
};

static inline bool script_is_users(const struct place_in_code *place)
{
    return place->text && ((const struct script_frame *)place)->owner == SCRIPT_USER;
}

/* The frame that a record describes, which is added to `frames` if it is new. */
const struct script_frame *script_frame_get(struct map *frames, const struct trace_line *record);
void script_frames_free(struct map *frames);

/* The line as it stands in its file, trimmed and cut short, or NULL if the file is missing or was
 * changed after `unix_ns`. The caller frees it. */
char *script_source(const struct script_frame *frame, uint64_t unix_ns);
