/* When nothing fits: what would, by the run on a larger card or without it. */
#pragma once

#include "cli/finder/result/result.h"

/* Zero unless nothing fits, and that run showed the need. */
uint64_t need_bytes(const struct evidence *evidence);

/* All zero unless nothing fits. */
struct need need_of(const struct evidence *evidence, const char *folder);

struct sim_card;

/* What the program would have on a card of the table, as it had `trial_bytes` on its own. */
uint64_t need_room_on(const struct evidence *evidence, const struct sim_card *card);
