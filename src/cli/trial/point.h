/* Where a trial is run: named values, such as the batch, and the filling in of each {name}. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>

#define POINT_BATCH "batch"
#define POINT_TMP "tmp"
#define POINT_CONFIG "config"
#define POINT_GPUS "gpus"
#define POINT_NAME_MAX 32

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

/* The same for each word. One that an empty value leaves empty goes, so that a flag can be there or
 * not. */
char **point_fill_words(struct point point, char *const *words);

bool point_is_named_in(const char *name, const char *text);

/* Whether `text` has any of the point's names. */
bool point_shows_in(struct point point, const char *text);

/* NULL if it has no such name. */
const char *point_text(struct point point, const char *name);

/* A name that passes can be written anywhere as it is. */
int point_check_name(const char *name, struct error *error);

/* "batch-8": short, and safe as a folder's name whatever the values are. */
struct point_label {
    char text[48];
};

struct point_label point_label(struct point point);
