/* Shares a group's ledger with a Unix group, through ordinary permissions. */
#pragma once

#include "common/ledger_file.h"

/* Takes a Unix group's name or number. */
int access_find_group(const char *text, gid_t *gid, struct error *error);

/* Gives a new or empty folder to the Unix group. One that has files must already be open to it. */
int access_share_folder(const char *folder, gid_t gid, struct error *error);

int access_share_file(const struct ledger_file *file, gid_t gid, struct error *error);
