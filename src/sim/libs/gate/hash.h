/* Spreads addresses over a table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline size_t hash_address(const void *address, int bits)
{
    return (uint64_t)(uintptr_t)address * 0x9e3779b97f4a7c15 >> (64 - bits);
}
