/* Says which trial a search wants next. It depends on nothing but its arguments. */
#pragma once

#include "cli/finder/evidence.h"
#include "search/speculate.h"

/* The trial that it waits for. False once it is over. */
bool next_order(const struct evidence *evidence, struct order *order);

/* The same, unless one of the `running` stands in for that. Then it is one for a free job, whose
 * chance of being wanted later is over `least_chance`. */
bool next_beside(const struct evidence *evidence, struct orders running, double least_chance,
                 struct order *order);

/* Whether a trial that is running can still change the result. */
bool next_matters(const struct evidence *evidence, const struct order *order);
