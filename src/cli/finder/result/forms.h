/* The forms in which a result is shown, each written by the file of its name. */
#pragma once

#include "cli/finder/result/result.h"
#include "cli/render/table.h"

/* The sizes nearest to the answer, in at most `most_lines`. */
void result_write_table(FILE *out, const struct result *result, size_t most_lines);

struct table result_whole_table(const struct result *result);

/* These two are for output_report, with the result as its data. */
void result_write_csv(FILE *out, const void *data);
void result_write_html(FILE *out, const void *data);

void result_write_messages(FILE *out, const struct result *result); /* as paragraphs of a page */
json_t *result_json(const struct result *result);
json_t *result_trial_json(const struct result *result, const struct trial *trial);
