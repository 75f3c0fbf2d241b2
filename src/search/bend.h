/*
 * Straightens memory that grows faster than the size. A size's *load* is a measure in which memory
 * is a straight line, so lines and beliefs are drawn over loads. A batch is its own load.
 */
#pragma once

#include "search/trial.h"

/* A sum of a straight part and a power, with a slope of 1 at `at`. All zero is no bend. */
struct bend {
    double at;
    double share; /* of that slope, which is the power's */
    double power;
};

/* Through three passes of a search. With fewer, through those of `like`, or else a square. */
struct bend bend_fit(struct trials trials, struct trials like);

double bend_load(struct bend bend, double batch);

/* The size that has this load. */
double bend_size(struct bend bend, double load);
