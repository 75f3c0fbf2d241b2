/* The one figure of a pass that shows best how memory grows with the size. */
#pragma once

#include "search/sample.h"

/* The driver hands memory out in these. */
#define PAGE_BYTES (2.0 * 1024 * 1024)

/* Whether the trial passed, and its live bytes are known. */
bool usage_is_live(const struct sample *sample);

/* The tensors of its passes, or else its live bytes, or else its peak. */
double usage_bytes(const struct sample *sample);

/* Whether two passes took the same memory, as nearly as two runs of one size do. */
bool usage_is_same(const struct sample *one, const struct sample *other);

/* Each of these leaves out failures, and peaks that were only cut down to the limit. */

/* The largest pass of at most this size, or NULL. */
const struct sample *usage_up_to(struct samples samples, double batch);

/* The largest pass that is well below `near`, or failing that the smallest below it; or NULL. */
const struct sample *usage_below(struct samples samples, const struct sample *near);
