/* Parameter counts as people write them: 124439808, 1e9, 6.7B, 350M. */
#pragma once

#include "common/error.h"

#include <stdint.h>

/* The suffixes K, M, B and T are powers of 1,000. The count must be whole, and from 1 to `most`. */
int count_parse(const char *text, uint64_t most, uint64_t *count, struct error *error);
