/* Keeps a search within two runs of doubling and then bisecting, wherever the edge turns out. */
#pragma once

#include <stdint.h>

#define BUDGET_EXTRA_RUNS 2

/* The runs that a search may take if this rank, or 0 for none, is the edge. */
uint64_t budget_runs(uint64_t top, uint64_t edge);

/*
 * Ranks run from 1 to `top`; `low` passed (or is 0), `high` failed (or is top + 1), and `used`
 * runs are spent. Returns the rank nearest to `wanted`, strictly between the two, after which
 * every edge can still be reached in time.
 */
uint64_t budget_clamp(uint64_t top, uint64_t low, uint64_t high, uint64_t used, uint64_t wanted);
