/* Judges a trial in the light of the others, and tells later trials what the earlier showed. */
#pragma once

#include "cli/finder/evidence.h"

/* Sets what the request awaits of PyTorch. */
void judge_prepare(const struct evidence *evidence, const struct order *order,
                   struct request *request);

struct confirm_options judge_confirm_options(const struct evidence *evidence);

/* Gives a trial its verdict. */
void judge(const struct evidence *evidence, struct trial *trial);

/* The same, if later trials have thrown new light on it. */
void judge_again(const struct evidence *evidence, struct trial *trial);

/* Whether made-up values on the simulator kept the program from its work, as when it draws again
 * until a flag is false, or skips every loss as NaN. Such a run says nothing about memory. */
bool judge_stalled_on_guesses(const struct evidence *evidence, const struct trial *trial);

/* Whether only a run of a small size can tell if this one did all its work. */
bool judge_needs_reference(const struct evidence *evidence, const struct trial *trial);
