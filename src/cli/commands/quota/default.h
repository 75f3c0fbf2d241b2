/* quota default: shows, sets and removes the size of each user's own group. */
#pragma once

#include "common/quota.h"

#include <jansson.h>

/* `sizes` is as for terms_apply, and "none" alone removes it. With `resizes_all`, the groups that
 * an earlier default made follow. Ends the command if it fails. */
void default_set(const char *folder, char *const *sizes, const char *share, bool resizes_all);

/* Says what it is, if there is one, and returns that as JSON. */
json_t *default_show(const char *folder);
