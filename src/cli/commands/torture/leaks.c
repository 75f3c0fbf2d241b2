#include "cli/commands/torture/leaks.h"

#include "common/size.h"

#include <stdlib.h>
#include <sys/param.h>

/* A loss or a flag that a variable still holds is no leak. */
#define LEAST_TENSOR_LEAK_BYTES MIB

static bool is_cache(struct torture *torture, const struct traced_run *run, const struct site *site)
{
    return run->lives.has_tensors && origins_of(&torture->origins, site).is_allocator;
}

static uint64_t bytes_outside_cache(struct torture *torture, const struct traced_run *run)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < run->holdings.site_count; i++) {
        const struct site_holdings *site = &run->holdings.sites[i];
        bytes +=
            site->site && !is_cache(torture, run, site->site) ? site->at[MOMENT_EXIT].bytes : 0;
    }
    return bytes;
}

/* Totals alone would hide a leak behind memory that the clean run takes later and keeps. Sites
 * alone would blame a retry, which takes the same memory from another line. So a leak is a greater
 * total, or memory from a site whose every allocation the clean run freed. */
static void find_in_requests(struct torture *torture, const struct traced_run *run,
                             struct site_amounts *leaks)
{
    uint64_t more_bytes =
        excess(bytes_outside_cache(torture, run), bytes_outside_cache(torture, &torture->clean));
    const struct site_holdings **ranked = holdings_ranked(&run->holdings, MOMENT_EXIT);
    uint64_t certain_bytes = 0;
    for (size_t i = 0; ranked[i]; i++) {
        if (is_cache(torture, run, ranked[i]->site))
            continue;
        struct site_holdings before = holdings_of(&torture->clean.holdings, ranked[i]->site);
        uint64_t bytes = ranked[i]->at[MOMENT_EXIT].bytes, usual = before.at[MOMENT_EXIT].bytes;
        bool always_freed = before.grants && !usual;
        if (always_freed || (more_bytes && bytes > usual))
            amounts_add(leaks, ranked[i]->site, bytes - usual);
        certain_bytes += always_freed ? bytes : 0;
    }
    leaks->total += MAX(certain_bytes, more_bytes);
    free(ranked);
}

/* The same for tensors. Their blocks vary in size with the cache, so counts are compared, and a
 * greater total must account for most of a site's excess. */
static uint64_t leaked_at(struct torture *torture, const struct lives *run, const struct site *site)
{
    const struct lives *clean = &torture->clean.lives;
    struct site_lives now = lives_of(run, site), before = lives_of(clean, site);
    uint64_t bytes = MIN(now.suspect_bytes, excess(now.end_bytes, before.end_bytes));
    bool always_freed = before.has_made && !before.end_count;
    bool is_more =
        now.end_count > before.end_count && excess(run->end_bytes, clean->end_bytes) > bytes / 2;
    return bytes && (always_freed || is_more) && !origins_is_workspace(&torture->origins, site)
               ? bytes
               : 0;
}

static void find_in_tensors(struct torture *torture, const struct lives *run,
                            struct site_amounts *leaks)
{
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < torture->sites.count; i++)
        total_bytes += leaked_at(torture, run, torture->sites.items[i]);
    if (total_bytes < LEAST_TENSOR_LEAK_BYTES)
        return;
    for (size_t i = 0; i < torture->sites.count; i++) {
        uint64_t bytes = leaked_at(torture, run, torture->sites.items[i]);
        if (bytes)
            amounts_add(leaks, torture->sites.items[i], bytes);
    }
    leaks->total += total_bytes;
}

void leaks_find(struct torture *torture, const struct traced_run *run, struct site_amounts *leaks)
{
    find_in_requests(torture, run, leaks);
    find_in_tensors(torture, &run->lives, leaks);
}

void leaks_find_bad_frees(const struct holdings *clean, const struct holdings *run,
                          struct site_amounts *bad_frees)
{
    for (size_t i = 0; i < run->site_count; i++) {
        const struct site_holdings *site = &run->sites[i];
        uint64_t usual = site->site ? holdings_of(clean, site->site).bad_frees : 0;
        if (site->bad_frees > usual) {
            amounts_add(bad_frees, site->site, site->bad_frees - usual);
            bad_frees->total += site->bad_frees - usual;
        }
    }
}
