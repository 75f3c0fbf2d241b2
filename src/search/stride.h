/* How far a curved or hinted search steps where its belief is missing, or has proved wrong. */
#pragma once

#include "search/bracket.h"

/* No curved size is run that is over this many times the largest pass. */
#define STRIDE_MOST_FACTOR 8

/* With no failure: the size to run, given the largest that is thought to fit. */
double stride_blind(const struct bracket *bracket, double roomy_size);

/* `wanted`, or a bolder rank if the last probes have only crept in from one end of the bracket. */
uint64_t stride_hasten(const struct bracket *bracket, uint64_t wanted);

/* After a failure that was not for lack of memory: a rank at or just past a power of two, or zero.
 */
uint64_t stride_to_round_ceiling(const struct bracket *bracket);
