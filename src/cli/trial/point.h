/* Where a trial is run: named values, such as the batch, and the filling in of each {name}. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define POINT_BATCH "batch"
#define POINT_TMP "tmp"
#define POINT_CONFIG "config"

struct point_value {
    const char *name, *text;
};

struct point {
    const struct point_value *values;
    size_t count;
};

/* Other braces stay, and so does ${batch}, which belongs to a shell or to OmegaConf. The caller
 * frees the result. */
char *point_fill(struct point point, const char *text);

bool point_is_named_in(const char *name, const char *text);

/* "batch-8": short, and safe as a folder's name whatever the values are. */
struct point_label {
    char text[48];
};

struct point_label point_label(struct point point);
