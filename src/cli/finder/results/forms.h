/* The forms in which a completed result is shown, each written by the file of its name. */
#pragma once

#include "cli/finder/results/results.h"

#include <jansson.h>

void results_write_table(FILE *out, const struct results *results);
void results_write_csv(FILE *out, const struct results *results);
void results_write_html(FILE *out, const struct results *results);
void results_write_messages(FILE *out, const struct results *results); /* as paragraphs of a page */
json_t *results_json(const struct results *results);
