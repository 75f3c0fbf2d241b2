/* The one figure of a pass that shows best how memory grows with the size. */
#pragma once

#include "search/sample.h"

/* Sizes closer than this give a slope that is mostly the allocator's rounding. */
#define USAGE_WELL_BELOW 0.8

/* The driver hands memory out in these. */
#define PAGE_BYTES (2.0 * 1024 * 1024)

/* Whether the trial passed, and its live bytes are known. */
bool usage_is_live(const struct sample *sample);

/* The tensors of its passes, or else its live bytes, or else its peak. */
double usage_bytes(const struct sample *sample);

/* Whether two passes took the same memory, as nearly as two runs of one size do. */
bool usage_is_same(const struct sample *one, const struct sample *other);

/* Whether its bytes are what it needed, and not what a refusal left it. */
sample_test usage_is_known;

/* As samples_below, among those. */
const struct sample *usage_below(struct samples samples, const struct sample *near);
