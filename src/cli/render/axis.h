/* Spaces the ticks on a chart's axis. */
#pragma once

/* The smallest of 1, 2 or 5 times a power of ten that covers `span` in at most `most_ticks`. */
double axis_step(double span, int most_ticks);
