#include "cli/trace/census.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <stdlib.h>
#include <sys/param.h>

#define USE_NAME(id, name, meaning) name,
#define USE_MEANING(id, name, meaning) meaning,
const char *const use_names[] = {USES(USE_NAME)}, *const use_meanings[] = {USES(USE_MEANING)};

void census_take(struct census *census, uint64_t item, uint64_t time_ns, struct level level)
{
    census_free(census);
    *census = (struct census){item, time_ns, level, .has_tensors = false};
}

void census_add(struct census *census, const struct allocation *block, struct site *site,
                enum role role)
{
    if (block->born > census->item)
        return;
    struct map_entry *entry = map_get(&census->shares, site->index, 0);
    struct share *share = entry->pointer = entry->pointer ?: xcalloc(1, sizeof *share);
    share->site = site;
    share->roles.bytes[role] += block->bytes;
    share->bytes += block->bytes;
    share->count++;
    census->roles.bytes[role] += block->bytes;
}

void census_free(struct census *census)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&census->shares, entry));)
        free(entry->pointer);
    map_free(&census->shares);
}

enum use use_of(enum role role, bool has_trained)
{
    static const enum use uses[ROLE_COUNT] = {
        [ROLE_WEIGHTS] = USE_WEIGHTS,     [ROLE_GRADIENTS] = USE_GRADIENTS,
        [ROLE_OPTIMIZER] = USE_OPTIMIZER, [ROLE_SAVED] = USE_ACTIVATIONS,
        [ROLE_KEPT] = USE_ACTIVATIONS,    [ROLE_UNSAVED] = USE_ACTIVATIONS,
        [ROLE_IN_STEP] = USE_TEMPORARIES, [ROLE_TEMPORARY] = USE_TEMPORARIES,
        [ROLE_OUTSIDE] = USE_OUTSIDE,     [ROLE_CACHE] = USE_CACHED,
    };
    return role == ROLE_UNSAVED && has_trained ? USE_TEMPORARIES : uses[role];
}

/* Requests can pass the footprint, as when managed memory is not charged. */
struct breakdown breakdown_of(struct level level, const struct roles *roles, bool has_trained)
{
    struct breakdown breakdown = {0};
    for (enum role role = 0; role < ROLE_OUTSIDE; role++)
        breakdown.bytes[use_of(role, has_trained)] += roles->bytes[role];
    uint64_t framework_bytes = MAX(level.cache_bytes, level.tensor_bytes);
    breakdown.bytes[USE_CACHED] = framework_bytes - level.tensor_bytes;
    breakdown.bytes[USE_OUTSIDE] = excess(level.requested_bytes, framework_bytes);
    uint64_t left_bytes = level.footprint_bytes;
    for (enum use use = 0; use < USE_OVERHEAD; use++) {
        breakdown.bytes[use] = MIN(breakdown.bytes[use], left_bytes);
        left_bytes -= breakdown.bytes[use];
    }
    breakdown.bytes[USE_OVERHEAD] = left_bytes;
    return breakdown;
}

static int largest_first(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a->site->index > b->site->index) - (a->site->index < b->site->index);
}

struct share *census_shares(const struct census *census,
                            uint64_t (*key_of)(const struct site *, const void *context),
                            const void *context)
{
    struct share *shares = xcalloc(census->shares.count + 1, sizeof *shares);
    struct map places = {0};
    size_t count = 0;
    for (struct map_entry *entry = NULL; (entry = map_next(&census->shares, entry));) {
        const struct share *part = entry->pointer;
        uint64_t key = key_of(part->site, context);
        if (!key || !part->bytes || (census->has_tensors && part->roles.bytes[ROLE_CACHE]))
            continue;
        struct map_entry *place = map_get(&places, key, 0);
        struct share *sum = place->pointer = place->pointer ?: &shares[count++];
        sum->site = sum->site ?: part->site;
        sum->bytes += part->bytes;
        sum->count += part->count;
        for (enum role role = 0; role < ROLE_COUNT; role++)
            sum->roles.bytes[role] += part->roles.bytes[role];
    }
    map_free(&places);
    qsort(shares, count, sizeof *shares, largest_first);
    return shares;
}

static uint64_t by_site(const struct site *site, const void *context)
{
    (void)context;
    return (uintptr_t)site;
}

static uint64_t by_line(const struct site *site, const void *context)
{
    (void)context;
    return site_line_key(site);
}

struct share *census_sites(const struct census *census)
{
    return census_shares(census, by_site, NULL);
}

struct share *census_lines(const struct census *census)
{
    return census_shares(census, by_line, NULL);
}
