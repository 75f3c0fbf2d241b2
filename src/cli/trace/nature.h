/* What a tensor that has gone was, as far as its career and its size tell. */
#pragma once

#include "cli/trace/careers.h"

/* Mends the role of what a program makes by hand in the sizes of its gradients: parameters, an
 * optimizer's state, or copies of the weights. */
enum role nature_role(const struct careers *careers, const struct career *career, enum role role);

/* These need the career's role, and are surer the more of the run has been seen. */

/* It was made for one step, and not kept beyond the next. */
bool nature_is_fresh(const struct careers *careers, const struct career *career);

/* It is fresh, and its size follows the batch's. False where there is no telling. */
bool nature_follows_batch(const struct careers *careers, const struct career *career);

/* It is a weight in more bits, so the weights have been made small already. */
bool nature_is_widened_weight(const struct careers *careers, const struct career *career);
