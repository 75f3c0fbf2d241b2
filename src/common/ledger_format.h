/* The first bytes of a ledger file, which say what it is. */
#pragma once

#include "common/quota.h"

enum ledger_format {
    FORMAT_SOUND,
    FORMAT_BROKEN,  /* ours, but truncated or damaged: nothing is lost by removing it */
    FORMAT_UNKNOWN, /* a stranger's, foreign or newer: never ours to remove */
};

/* Checks the owner, the format and the size. Unless the file is sound, the error names it. */
enum ledger_format ledger_format_check(int fd, const struct place *place, struct error *error);

/* Fills an empty file; `quota` is for a group. False, with errno set, on failure. */
bool ledger_format_write(int fd, enum place_kind kind, const struct quota *quota);
