/* Lowers the answer from the edge to the size to use, where that takes a risk away. */
#pragma once

#include "search/bracket.h"

/* Whether the answer will lie below the edge, to judge by this pass. */
bool remedy_is_due(const struct plan_options *options, const struct sample *pass);

/* `plan` has found the edge. Gives the answer, or else the size to run next. Both have
 * `edge_batch`.
 */
struct plan remedy_apply(const struct plan_options *options, const struct bracket *bracket,
                         struct plan plan);
