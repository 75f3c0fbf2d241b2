/* Sizes, percentages and durations: read as people type them, and written for people to read. */
#pragma once

#include "common/error.h"
#include "common/text.h"

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* The largest size accepted, 1 PiB: sums over every process of a ledger then cannot overflow. */
#define SIZE_MAX_BYTES ((uint64_t)1 << 50)

enum size_rules {
    SIZE_NONZERO = 0,
    SIZE_ZERO_OK = 1,  /* "0" is a size */
    SIZE_SMALL_OK = 2, /* a bare number under 1 MiB is bytes, not a forgotten unit */
};

int size_parse(struct span text, enum size_rules rules, uint64_t *bytes, struct error *error);

/* A size, or a percentage of something that is known later. All zero means "none". */
struct amount {
    uint64_t bytes;
    uint32_t millionths; /* of the whole; used if not zero */
};

int amount_parse(struct span text, enum size_rules rules, struct amount *amount,
                 struct error *error);
uint64_t amount_of(struct amount amount, uint64_t whole_bytes);

static inline bool amount_is_set(struct amount amount)
{
    return amount.bytes || amount.millionths;
}

/* "500ms", "10s", "1.5m", "2h", "1d"; a bare number is seconds. Zero is an error. */
int duration_parse(struct span text, uint64_t *duration_ns, struct error *error);

static inline uint64_t excess(uint64_t bytes, uint64_t over_bytes)
{
    return bytes > over_bytes ? bytes - over_bytes : 0;
}

/* Returned by value, so that `size_text(n).text` can be passed straight to printf. */
struct short_text {
    char text[32];
};

struct short_text size_text(uint64_t bytes);           /* "512 B", "1.5 GiB" */
struct short_text amount_text(struct amount amount);   /* that, or "12.5%" */
struct short_text duration_text(uint64_t duration_ns); /* "250 ms", "42 s", "3 h 05 min" */
