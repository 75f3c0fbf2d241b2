#include "shim/memory/mappings.h"

static uint64_t size_class(uint64_t length)
{
    return UINT64_C(1) << (63 - __builtin_clzll(length | 1));
}

/* A range's first address that is a multiple of its size class. Every address in the range is less
 * than one class below it, or two above. */
static uint64_t anchor_of(const struct entry *range)
{
    uint64_t unit = size_class(range->value);
    return (range->key + unit - 1) & -unit;
}

bool mappings_put(struct mappings *mappings, struct entry range)
{
    uint64_t anchor = anchor_of(&range);
    if (!anchor || !table_make_room(&mappings->ranges, 1) ||
        (anchor != range.key &&
         !table_put(&mappings->anchors, (struct entry){.key = anchor, .value = range.key})))
        return false;
    mappings->size_classes |= size_class(range.value);
    return table_put(&mappings->ranges, range);
}

bool mappings_take(struct mappings *mappings, uint64_t start, struct entry *taken)
{
    if (!table_take(&mappings->ranges, start, taken))
        return false;
    table_take(&mappings->anchors, anchor_of(taken), &(struct entry){0});
    return true;
}

const struct entry *mappings_holding(const struct mappings *mappings, uint64_t address)
{
    for (uint64_t classes = mappings->size_classes; classes; classes &= classes - 1) {
        uint64_t unit = classes & -classes, below = address & -unit;
        const uint64_t anchors[] = {below, below + unit, below - unit};
        for (size_t i = 0; i < sizeof anchors / sizeof *anchors; i++) {
            const struct entry *range = table_find(&mappings->ranges, anchors[i]), *anchor;
            if (!range && (anchor = table_find(&mappings->anchors, anchors[i])))
                range = table_find(&mappings->ranges, anchor->value);
            if (range && address - range->key < range->value)
                return range;
        }
    }
    return NULL;
}

const struct entry *mappings_first_in(const struct mappings *mappings, uint64_t start, uint64_t end)
{
    const struct entry *first = mappings_holding(mappings, start), *range;
    if (first)
        return first;
    for (size_t position = 0; (range = table_next(&mappings->ranges, &position));)
        if (range->key > start && range->key < end && (!first || range->key < first->key))
            first = range;
    return first;
}
