/* Holds every rule about which trials count. It depends on nothing but its arguments. */
#pragma once

#include "cli/finder/evidence.h"

/* The evidence points into both, and lasts until the log grows. */
struct evidence review(const struct terms *terms, const struct trial_log *log);
void review_free(struct evidence *evidence);

/* Whether this trial has failed beside others, and so says nothing until it has been run alone. */
bool review_wants_alone(const struct evidence *evidence, const struct order *order);
