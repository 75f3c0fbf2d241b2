/* Opens a folder and its groups to other users, through ordinary permissions. */
#pragma once

#include "common/ledger_file.h"

/* Gives a new or empty folder to a Unix group, by name or number, and returns that. One that has
 * files must already be open to it. Ends the command if it fails. */
gid_t access_share_folder(const char *folder, const char *unix_group);

/* The same for everyone, but it leaves alone a folder that is shared, has files or is a default
 * one.
 */
void access_open_folder_to_all(const char *folder);

bool access_is_closed(const char *folder);

int access_share_file(const struct ledger_file *file, gid_t gid, struct error *error);

/* Whether a group's name is a user's. `user` is left alone if their number is not known. */
bool access_find_user(const char *name, uid_t *user);

/* Lets a user open a ledger that was made for them, if it is private. */
int access_give_file(const struct ledger_file *file, uid_t user, struct error *error);
