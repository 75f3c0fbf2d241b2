/* The flags for advice on accumulation and learning rate, which `find` and `estimate` share, and
 * its wording. */
#pragma once

#include "cli/base/command.h"
#include "cli/render/accumulation.h"

extern const struct flag advice_flags[];

struct advice_options advice_from_flags(void);

#define ADVICE_MAX_LINES 3

struct advice_lines {
    char text[ADVICE_MAX_LINES][256]; /* sentences with no newline */
    size_t count;                     /* zero for one process and no advice asked for */
};

/* `processes` is zero if the batch is already their total. */
struct advice_lines advice_describe(const struct advice_options *options, struct advice advice,
                                    uint64_t processes);
