/* Estimates the time that a search has left, from how long its trials have taken. */
#pragma once

#include "cli/finder/search.h"
#include "search/foresee.h"

/* From the start of the next trial to the end; zero if nothing is left, or nothing is known. */
uint64_t pace_left_ns(const struct search *search, const struct outlook *outlook, bool is_warm,
                      size_t jobs);
