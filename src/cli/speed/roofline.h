/* The time that a piece of work takes on a card. docs/architecture.md has the method. */
#pragma once

#include "cli/job/sim_cards.h"
#include "cli/speed/constants.h"
#include "cli/speed/work.h"

#include <stdbool.h>

/* What a card sustains, each in a second. */
struct roofline {
    const double *constants;
    double flops[WORK_TYPES], bytes;
    double cycles; /* of all its SMs together */
    unsigned sm_count;
    bool has_tf32;
};

/* `constants` are speed_constants, unless they are being fitted. */
struct roofline roofline_of(const struct sim_card *model, const double *constants);

double roofline_seconds(const struct roofline *card, const struct work *work);

/* Whether the card has the arithmetic. What it only emulates has not been measured. */
bool roofline_supports(const struct roofline *card, const struct work *work);
