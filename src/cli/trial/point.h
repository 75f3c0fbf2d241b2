/* Fills in {batch}, {tmp} and {config} in arguments, variables and a config file. */
#pragma once

#include "common/error.h"

#include <stdbool.h>

struct placeholders {
    const char *batch, *tmp, *config;
};

/* Both are NULL without --template. */
struct config_template {
    const char *path;
    char *text;
};

/* Other braces stay, and so does ${batch}, which belongs to a shell or to OmegaConf. */
char *placeholders_fill(const char *text, const struct placeholders *values);

/* Each word of a list that ends with NULL. */
char **placeholders_fill_all(char *const *words, const struct placeholders *values);
void placeholders_free_all(char **words);

bool placeholders_appear_in(const char *text);

/* The bytes are kept as they are, line ends and byte order mark included. */
int placeholders_read_template(struct config_template *config, const char *path,
                               struct error *error);

/* Fails if the batch could not reach the program. */
int placeholders_check(char *const *command, char *const *env, const struct config_template *config,
                       struct error *error);
