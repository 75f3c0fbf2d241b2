/* Makes, resizes and removes one group, for those who may. Each ends the command if it fails. */
#pragma once

#include "common/ledger_file.h"

/* `sizes` is as for terms_apply. `share` is a Unix group, or NULL. */
void group_set(const struct place *place, char *const *sizes, const char *share);

void group_remove(const struct place *place);

/* Gives a group new bounds, at once and for good. */
void group_resize(const struct ledger_file *file, const struct quota *quota);
