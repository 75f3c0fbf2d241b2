/* What a simulated card does not inherit. */
#pragma once

#include "common/settings.h"

/* A quota, or a scheduler's share, divides the real cards. It would cap a simulated one, and
 * simulated memory would use it up. So this takes them out of our own environment, and says so. The
 * cards that --need gave go too. `flagged` is
 * what the flags have set. */
void inherited_leave_real_shares(const struct settings *flagged);
