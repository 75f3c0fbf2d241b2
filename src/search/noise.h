/* Keeps a search out of the sizes at which passing is a matter of luck. */
#pragma once

#include "search/goal.h"

/* How far the needs of steps spread near the edge, as a share; zero for an even program. */
double noise_spread(struct samples samples);

/* How close a pass and a failure need be, in millionths of the size; zero for a steady program. */
uint32_t noise_millionths(struct samples samples);

/* While nothing has passed since a size failed by chance: how far below the last failure to go, as
 * a share of it. Otherwise zero. */
double noise_step(struct samples samples);
