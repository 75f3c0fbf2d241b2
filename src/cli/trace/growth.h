/* Finds the lines whose holdings grow from step to step. */
#pragma once

#include "cli/trace/holdings.h"

/* What ends a step. Once a later kind has been seen, the earlier ones do not count. */
enum step_end {
    STEP_END_PASS,
    STEP_END_OPTIMIZER,
    STEP_END_MARK,
};

struct growing_line {
    struct site *site; /* one of the line's */
    uint64_t bytes, step_bytes, steps;
};

/* All zero is empty. */
struct growth {
    struct map lines;
    struct line_record *changed; /* since the last step ended */
    enum step_end step_end;
    uint64_t steps;
};

void growth_change(struct growth *growth, struct site *site, struct held change);
void growth_end_step(struct growth *growth, enum step_end end);

/* Those still growing at the last step, quickest first and ending with no site. Free the array. */
struct growing_line *growth_lines(const struct growth *growth);

void growth_free(struct growth *growth);
