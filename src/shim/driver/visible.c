#include "shim/driver/visible.h"

#include "shim/base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int visible_ordinal(const struct uuid *uuid, unsigned nvml_index)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list)
        return (int)nvml_index;
    struct span rest = span_of(list);
    for (int ordinal = 0; rest.start; ordinal++) {
        struct span item = span_trim(span_split(&rest, ','));
        struct uuid named;
        uint64_t index;
        unsigned digits = uuid_parse(item, &named);
        if (!digits && !span_to_u64(item, &index))
            break; /* CUDA ignores everything from the first bad entry on */
        if (digits ? uuid_matches(&named, uuid, digits) : index == nvml_index)
            return ordinal;
    }
    return -1;
}

enum {
    MOST_CARDS = 32
};

struct given {
    unsigned count;
    struct span names[MOST_CARDS];
    struct uuid uuids[MOST_CARDS];
};

/* Which of the given cards an entry of CUDA_VISIBLE_DEVICES names, or -1. */
static int position_of(const struct given *given, struct span item)
{
    struct uuid uuid;
    unsigned digits = uuid_parse(item, &uuid);
    for (unsigned i = 0; i < given->count; i++)
        if (digits ? uuid_matches(&uuid, &given->uuids[i], digits)
                   : item.length == given->names[i].length &&
                         memcmp(item.start, given->names[i].start, item.length) == 0)
            return (int)i;
    return -1;
}

/* The card itself if it is ours, or else that at its position, or else any; or -1 if all are taken.
 */
static int stand_in_for(const struct given *given, struct span item, uint64_t taken)
{
    uint64_t position = (uint64_t)position_of(given, item);
    if (position >= given->count && !span_to_u64(item, &position))
        position = UINT64_MAX;
    if (position >= given->count || taken >> position & 1)
        position = (uint64_t)__builtin_ctzll(~taken);
    return position < given->count ? (int)position : -1;
}

void visible_keep_within(struct span cards)
{
    struct given given = {0};
    for (; cards.length && given.count < MOST_CARDS; given.count++) {
        struct span card = span_split(&cards, ',');
        given.names[given.count] = span_split(&card, '=');
        uuid_parse(card, &given.uuids[given.count]);
    }
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    char kept[MOST_CARDS * (sizeof(struct uuid_text) + 1)] = "";
    bool strays = !list;
    uint64_t taken = 0;
    for (struct span rest = span_of(list ?: ""); given.count && (rest.start || !list);) {
        struct span item = list ? span_trim(span_split(&rest, ',')) : span_of("any");
        if (!item.length || *item.start == '-')
            break;
        strays |= position_of(&given, item) < 0;
        int position = stand_in_for(&given, item, taken);
        if (position < 0)
            break;
        size_t length = strlen(kept);
        snprintf(kept + length, sizeof kept - length, "%s%.*s", taken ? "," : "",
                 SPAN_ARGS(given.names[position]));
        taken |= UINT64_C(1) << position;
    }
    if (!strays || !taken)
        return;
    log_summary("the program chose CUDA_VISIBLE_DEVICES=%.80s, and gets %s, which --need gave it",
                list ?: "(all)", kept);
    setenv("CUDA_VISIBLE_DEVICES", kept, 1);
}
