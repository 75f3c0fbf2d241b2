/* What fills the GPU, for `report` and `run --explain`: ranks, lines, growth and advice. */
#pragma once

#include "cli/render/savings.h"

enum {
    EXPLANATION_COLUMNS = 8
};

struct explanation {
    struct rank **ranks; /* those that asked for memory, in order of rank */
    size_t rank_count;
    const struct rank *focus; /* the first that failed, or else the fullest; NULL with no ranks */
    /* The ranks shown side by side, with the focus among them. None if it has no tensors. */
    const struct rank *columns[EXPLANATION_COLUMNS];
    size_t column_count;
    struct share *lines; /* these two are the focus's */
    struct savings savings;
    char **growth; /* a sentence for each line that grows in any rank, ending with NULL */
};

/* The ranks must be finished, and outlive it. */
struct explanation explanation_make(struct rank *const *ranks, size_t count);
void explanation_free(struct explanation *explanation);

const char *explanation_advice_title(const struct explanation *explanation);

/* The table has a row for each use, and then one for their sum. */
const char *explanation_row_name(enum use row);
uint64_t explanation_cell(const struct explanation *explanation, enum use row, size_t column);

/* These have no newline, and the caller frees them. */
char *explanation_rank_name(const struct explanation *explanation, const struct rank *rank);
char *explanation_heading(const struct explanation *explanation);
char *explanation_failure(const struct rank *rank); /* NULL if it had none */
char *explanation_line_uses(const struct share *line, const struct census *moment);
char *explanation_source(const struct rank *rank, const struct site *site); /* or NULL */

void explanation_write(FILE *out, const struct explanation *explanation, size_t most_lines);
void explanation_write_growth(FILE *out, const struct explanation *explanation, size_t most_lines);

json_t *explanation_breakdown_json(struct breakdown breakdown);

/* Adds `uses` and `lines` to a moment's object. */
void explanation_add_census_json(json_t *fields, const struct census *census);

/* An object with `ranks` and `advice`. */
json_t *explanation_json(const struct explanation *explanation);
