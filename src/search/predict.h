/* Predicts the edge from recorded memory, and picks the size whose trial would tell the most. */
#pragma once

#include "search/bracket.h"

/* No probe is larger than this many times the batch that the last peak shows to be safe. */
#define PREDICT_MAX_LEAP 64

/* A rank. Needs a bracket in which some size has passed and some size is still open. */
uint64_t predict_probe(const struct bracket *bracket, const struct plan_options *options);

/*
 * A rank likely to fit with no refusal, if the largest that has done so lies far below the first
 * that was refused; or zero. A `clean_batch` that is merely an early probe would be poor advice.
 */
uint64_t predict_clean_probe(const struct bracket *bracket, uint64_t limit_bytes);

/* The belief that a size within the bracket passes. Some size must have passed. */
double predict_chance(const struct bracket *bracket, uint64_t limit_bytes, uint64_t batch);
