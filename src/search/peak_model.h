/* The line on which a program's peaks rise with the batch, and what it suggests about the edge. */
#pragma once

#include "search/belief.h"

/* Through the largest size that was never refused and one well below it. Sizes and samples
 * are linear ones here: see curve.h. */
struct peak_model {
    bool known;
    double sample_bytes;
    double edge;         /* where it meets the limit */
    double distance;     /* from the largest of the two sizes to there */
    double grain;        /* samples in a page: a peak rounded up hides up to this many */
    double rounding;     /* how far rounding in the slope could move the edge */
    unsigned recoveries; /* sizes that passed after a refusal */
    bool straight;       /* a third size lies on it, to within pages */
    bool bent;           /* a third size does not */

    /* Drawn through the bytes that were asked of the driver, which no page has rounded. */
    bool is_of_requests;
    double slack;      /* samples that the unused ends of many buffers' pages may cost */
    double stair_edge; /* the edge if every buffer took its pages when the largest does */
    double stair;      /* samples in a page of the largest buffer, or zero */
};

struct peak_model peak_model_of(const struct bracket *bracket, double limit_bytes);

/* Needs a known line. */
void peak_model_believe(struct belief *belief, struct peak_model line,
                        const struct bracket *bracket, double limit_bytes);
