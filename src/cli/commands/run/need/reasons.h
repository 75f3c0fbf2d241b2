/* Words what a waiting job is waiting for. */
#pragma once

#include "cli/commands/run/need/candidates.h"

/* "10 GiB on a card", "10 GiB on each of 2 cards". */
struct phrase reasons_need(const struct ticket *ticket);

/* One line, which the caller frees. The candidates were last read with details. */
char *reasons_describe(const struct candidates *candidates, const struct bounds *bounds,
                       const struct room_facts *facts, const struct room *room);
