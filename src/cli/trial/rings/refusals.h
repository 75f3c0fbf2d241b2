/* Tells from the workers' rings what came of a trial's refusals, and who held the card. */
#pragma once

#include "cli/trial/rings/worker.h"

/* Adds one worker's. With `is_over`, it will do no more, whether or not it has ended. */
void refusals_add(const struct worker *worker, const struct request *request, bool is_over,
                  struct observation *seen);

/* Once the rest of `seen` is filled in. */
void refusals_name_holders(const struct worker *workers, size_t count,
                           const struct request *request, struct observation *seen);
