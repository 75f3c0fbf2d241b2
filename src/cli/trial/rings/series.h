/* The latest stretches of a run's memory, in bounded room. */
#pragma once

#include "steps/shape.h"

/* All zero is empty. */
struct series {
    struct stretch *items;
    size_t count, capacity;
};

void series_add(struct series *series, struct stretch stretch);
void series_free(struct series *series);

/* All but the first `skipped`. */
struct stretches series_after(const struct series *series, size_t skipped);

/* Widens `total`, which is empty while its peak is zero, to hold `part`. */
void series_join(struct stretch *total, struct stretch part);
