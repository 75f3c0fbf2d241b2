/* A folder's default quota, from which each user's own group is made when it is first needed. */
#pragma once

#include "common/ledger_file.h"

#define QUOTA_DEFAULT_FILE "default-quota"

/* The file's content, in the machine's byte order. */
struct quota_default {
    char magic[8];
    uint32_t version, millionths;
    uint64_t each_bytes, total_bytes;
};

struct quota_default quota_default_pack(const struct quota *quota);

/* Returns 0, LEDGER_MISSING or -1. The quota's owner is the file's. A file that is neither root's
 * nor the folder's owner's counts as missing: anyone may have put it there. */
int quota_default_read(const char *folder, struct quota *quota, struct error *error);

/* Whether this is the caller's user name or number. */
bool quota_default_is_for_us(const char *name);

/* ledger_open for a group, which is made if it is missing and the default applies. */
int quota_default_open_group(struct ledger_file *file, const struct place *place,
                             struct error *error);
