/*
 * Straightens memory that grows faster than the size. A size's *linear size* is a measure in which
 * memory is a straight line, so models and beliefs are drawn over those. A batch is its own.
 */
#pragma once

#include "search/sample.h"

/* A sum of a straight part and a power, with a slope of 1 at `at`. All zero is no curve. */
struct curve {
    double at;
    double share; /* of that slope, which is the power's */
    double power;
};

/* Through three passes of a search. With fewer, a square. */
struct curve curve_fit(struct samples samples);

double curve_linear_size(struct curve curve, double batch);

/* The size that has this linear size. */
double curve_size(struct curve curve, double linear);
