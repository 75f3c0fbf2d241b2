#include "common/limit.h"

#include <string.h>

static int parse_device(struct span key, struct limit_entry *entry, struct error *error)
{
    uint64_t ordinal;
    if (span_to_u64(key, &ordinal) && ordinal < 1024) {
        entry->ordinal = (int)ordinal;
        return 0;
    }
    entry->ordinal = -1;
    entry->uuid_digits = uuid_parse(key, &entry->uuid);
    if (!entry->uuid_digits)
        return error_set(error, "'%.*s' is not a device; use a CUDA ordinal or GPU-<uuid>",
                         SPAN_ARGS(key));
    return 0;
}

static int add_entry(struct span part, struct limit *limit, struct error *error)
{
    struct span key = span_trim(span_split(&part, '='));
    if (!part.start) {
        if (amount_is_set(limit->others))
            return error_set(error, "'%.*s' names no device; write the list like 0=8G,1=4G",
                             SPAN_ARGS(key));
        return amount_parse(key, SIZE_NONZERO, &limit->others, error);
    }
    if (limit->entry_count == LIMIT_MAX_ENTRIES)
        return error_set(error, "the list has more than %d devices", LIMIT_MAX_ENTRIES);

    struct limit_entry *entry = &limit->entries[limit->entry_count];
    if (parse_device(key, entry, error) || amount_parse(part, SIZE_NONZERO, &entry->amount, error))
        return -1;
    for (const struct limit_entry *other = limit->entries; other < entry; other++)
        if (other->ordinal == entry->ordinal && other->uuid_digits == entry->uuid_digits &&
            uuid_matches(&other->uuid, &entry->uuid, entry->uuid_digits))
            return error_set(error, "device '%.*s' is listed twice; keep one", SPAN_ARGS(key));
    limit->entry_count++;
    return 0;
}

/* True for "0=1,5G": a decimal comma must not be read as the end of an entry. */
static bool splits_a_number(struct span part, struct span rest)
{
    if (!rest.start || !rest.length || !part.length)
        return false;
    char before = part.start[part.length - 1], after = rest.start[0];
    struct span next = span_split(&rest, ',');
    return before >= '0' && before <= '9' && after >= '0' && after <= '9' &&
           !memchr(next.start, '=', next.length);
}

int limit_parse(struct span text, struct limit *limit, struct error *error)
{
    memset(limit, 0, sizeof *limit);
    text = span_trim(text);
    if (!memchr(text.start, '=', text.length))
        return amount_parse(text, SIZE_NONZERO, &limit->others, error);
    for (struct span rest = text; rest.start;) {
        struct span part = span_split(&rest, ',');
        if (splits_a_number(part, rest))
            return error_set(error, "'%.*s' has a comma inside a number; use a point for decimals",
                             SPAN_ARGS(text));
        if (span_trim(part).length && add_entry(part, limit, error))
            return -1;
    }
    return 0;
}

bool limit_entry_names(const struct limit_entry *entry, int ordinal, const struct uuid *uuid)
{
    return entry->uuid_digits ? uuid_matches(&entry->uuid, uuid, entry->uuid_digits)
                              : entry->ordinal == ordinal;
}

uint64_t limit_for(const struct limit *limit, int ordinal, const struct uuid *uuid,
                   uint64_t total_bytes)
{
    uint64_t lowest = LIMIT_NONE;
    for (unsigned i = 0; i < limit->entry_count; i++) {
        uint64_t bytes = amount_of(limit->entries[i].amount, total_bytes);
        if (limit_entry_names(&limit->entries[i], ordinal, uuid) && bytes < lowest)
            lowest = bytes;
    }
    if (lowest == LIMIT_NONE && amount_is_set(limit->others))
        return amount_of(limit->others, total_bytes);
    return lowest;
}
