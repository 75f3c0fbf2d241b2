/* Lowers the answer from the edge to the size to use, where that takes a risk away. */
#pragma once

#include "search/bracket.h"

/* How near the size that needs no steady retries is found. */
#define REMEDY_WITHIN_MILLIONTHS 50000
/* Each new pass moves a likely size a little, and one that lies so near will do for it. */
#define REMEDY_NEAR_SHARE 0.02

/* Whether the answer will lie below the edge, to judge by this pass. */
bool remedy_is_due(const struct plan_options *options, const struct sample *pass);

/* `plan` has found the edge. Gives the answer, or else the size to run next. Both have
 * `edge_batch`.
 */
struct plan remedy_apply(const struct plan_options *options, const struct bracket *bracket,
                         struct plan plan);

/* The sizes, not yet run, on either side of where the retries of `pass` are expected to end. */
size_t remedy_likely_sizes(const struct bracket *bracket, const struct sample *pass,
                           uint64_t sizes[2]);
