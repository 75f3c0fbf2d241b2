/* Small hashes whose values are the same in every run: site IDs and checksums are made of them. */
#pragma once

#include <stdint.h>

/* The SplitMix64 finaliser: each bit of the input reaches each bit of the output. */
static inline uint64_t hash_mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* One cheap step over a sequence; finish with hash_mix. */
static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    hash = (hash + value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = hash_add(hash, (unsigned char)*text++);
    return hash_mix(hash);
}
