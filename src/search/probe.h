/* Predicts the edge from recorded memory, and picks the size whose trial would tell the most. */
#pragma once

#include "search/belief.h"

/* No probe is larger than this many times the batch that the last peak shows to be safe. */
#define PROBE_MAX_LEAP 64
/* No curved size is over this many times the largest pass. */
#define PROBE_CURVED_LEAP 8

/* A rank. Needs a bracket in which some size has passed and some size is still open. */
uint64_t probe_next(const struct bracket *bracket, uint64_t limit_bytes);

/*
 * A rank likely to fit with no refusal, if the largest that has done so lies far below the first
 * that was refused; or zero. A `clean_batch` that is merely an early probe would be poor advice.
 */
uint64_t probe_for_clean(const struct bracket *bracket, uint64_t limit_bytes);

/* It has no guesses while memory shows no slope. Some size must have passed. */
struct belief probe_belief(const struct bracket *bracket, uint64_t limit_bytes);
