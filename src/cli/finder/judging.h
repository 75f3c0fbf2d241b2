/* Judges each trial in the light of the others, and tells later trials what the earlier showed. */
#pragma once

#include "cli/finder/search.h"

/* Sets what the request awaits of PyTorch. */
void judging_prepare(const struct search *search, const struct order *order,
                     struct request *request);

struct confirm_options judging_confirm_options(const struct search *search);

/* Gives a new record its verdict. */
void judging_judge(const struct search *search, struct record *record);

/* Whether made-up values on the simulator kept the program from its work, as when it draws again
 * until a flag is false, or skips every loss as NaN. Such a run says nothing about memory. */
bool judging_went_astray(const struct search *search, const struct record *record);

/* Changes the verdicts on which the latest trial has thrown new light, and says so. */
void judging_review(struct search *search);

/* A small size that must be run before the answer can be believed, or zero. */
uint64_t judging_missing_reference(const struct search *search);

/* Whether a search that began at its neighbour's answer has passed only for lack of data at that
 * size. Smaller sizes would have shown what work to expect, so it must begin anew. */
bool judging_started_too_high(const struct search *search, const struct record *record);
