/* A quota's bounds, as they are typed and shown. */
#pragma once

#include "cli/base/command.h"
#include "cli/base/text.h"
#include "common/quota.h"

/* --total. */
extern const struct flag terms_flags[];

bool terms_has_total(void);

/* Changes the bounds that were given: by --total, and in `words`, which is empty or is a size whose
 * unit may stand apart. Ends the command if they are wrong, or would leave no bound. */
struct quota terms_apply(struct quota quota, char *const *words);

/* "20 GiB on each device and 30 GiB in all". */
struct phrase terms_text(const struct quota *quota);
