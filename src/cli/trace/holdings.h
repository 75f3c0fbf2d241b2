/* Follows a trace's events, and keeps what each site held at the peak, the first refusal and exit.
 *
 * Its memory follows the live allocations and the sites, never the number of events. */
#pragma once

#include "cli/trace/reader.h"

enum moment {
    MOMENT_PEAK,    /* when requested bytes, over all processes and devices, were first highest */
    MOMENT_REFUSAL, /* just before the first refused request, on that request's device */
    MOMENT_EXIT,    /* what each process still held at its own end, added up */
    MOMENT_COUNT,
};

struct held {
    uint64_t bytes, count;
};

struct site_holdings {
    struct site *site;
    struct held now, at[MOMENT_COUNT];
    uint64_t grants, bad_frees;
    uint64_t peak_number; /* the peak that at[MOMENT_PEAK] was last brought up to date for */
};

struct moment_holdings {
    bool happened;
    uint64_t time_ns;
    struct held held;
    uint64_t footprint_bytes;
};

struct process_holdings {
    struct map live;      /* by key and space */
    struct map graphs;    /* by key and site: graph memory is many grants under one key */
    struct map overtaken; /* by key and size, and space: how many frees are still to come */
    struct map footprints, requested; /* by device */
    uint64_t requested_bytes, peak_bytes, exit_bytes;
};

/* What the entries of `live` and `graphs` point to. */
struct allocation {
    uint64_t bytes;
    uint64_t born; /* the holdings' `items` when it was granted */
    uint32_t site, device;
};

struct holdings {
    uint64_t items; /* how many have been applied, the present one included */
    /* Optional. A release is a negated change, and comes while the allocation still has its bytes.
     */
    void (*on_change)(void *observer, const struct allocation *allocation, struct held change);
    void *observer;

    struct site_holdings *sites; /* by index; `site` is NULL for those not in this trace */
    size_t site_count;
    struct process_holdings *processes;
    size_t process_count;

    struct held now;
    uint64_t footprint_bytes, peak_footprint_bytes;
    uint64_t peak_number;
    struct moment_holdings at[MOMENT_COUNT];
    struct reader_item refusal; /* the first, if at[MOMENT_REFUSAL] happened */
    uint64_t events, grants, refusals, injected, bad_frees;
};

void holdings_init(struct holdings *holdings, const struct reader *reader);
void holdings_apply(struct holdings *holdings, const struct reader_item *item);

/* The requested bytes are as high again as at the peak, and this moment is to stand for it. */
void holdings_move_peak(struct holdings *holdings, uint64_t time_ns);

void holdings_finish(struct holdings *holdings);
void holdings_free(struct holdings *holdings);

/* All zero for a site that this trace never met. */
struct site_holdings holdings_of(const struct holdings *holdings, const struct site *site);

/* The sites that held something at a moment, largest first and ending with NULL; free the array. */
const struct site_holdings **holdings_ranked(const struct holdings *holdings, enum moment moment);

static inline bool holdings_is_refusal(int type)
{
    return type == TRACE_REFUSED || type == TRACE_DRIVER_REFUSED || type == TRACE_INJECTED;
}

static inline const char *holdings_refusal_cause(int type)
{
    return type == TRACE_REFUSED ? "limit" : type == TRACE_INJECTED ? "injected" : "driver";
}
