/* A hash table of fixed entries in mapped memory, so that the host's malloc is never involved.
 * The caller locks it. An entry's address holds only until the next insertion or removal. */
#pragma once

#include "common/lock.h"
#include "shim/base/guest.h"

#include <stddef.h>

struct entry {
    uint64_t key; /* never zero */
    uint64_t value;
    uint32_t owner;
    uint16_t kind;
    uint16_t device;
};

/* All zero is an empty table. Searches never wrap: past the last home lies room for all its
 * entries, of which the host backs only the pages that are touched. */
struct table {
    struct entry *entries;
    size_t count, most;
    unsigned shift;
};

bool table_grow(struct table *table, size_t more);

/* Gives the memory back, and leaves an empty table. */
void table_clear(struct table *table);

static inline bool table_has_room(const struct table *table, size_t more)
{
    return table->count + more <= table->most;
}

/* Makes sure that `more` insertions will succeed. False if the host is out of memory. */
static inline bool table_make_room(struct table *table, size_t more)
{
    return table_has_room(table, more) || table_grow(table, more);
}

/* Where a key belongs. Multiplying spreads evenly spaced addresses evenly. */
HOT struct entry *table_home(const struct table *table, uint64_t key)
{
    return &table->entries[(key * UINT64_C(0x9e3779b97f4a7c15)) >> table->shift];
}

/* Where this key is, or the empty place where it would go. The table must have entries mapped. */
HOT struct entry *table_place(const struct table *table, uint64_t key)
{
    struct entry *place = table_home(table, key);
    while (UNLIKELY(place->key && place->key != key))
        place++;
    return place;
}

HOT struct entry *table_find(const struct table *table, uint64_t key)
{
    if (UNLIKELY(!table->count))
        return NULL;
    struct entry *entry = table_place(table, key);
    return UNLIKELY(!entry->key) ? NULL : entry;
}

/* Adds or replaces. NULL if the host is out of memory. */
struct entry *table_put(struct table *table, struct entry entry);

/* Later entries move back into the gap, so searches never slow down with age. */
HOT void table_remove(struct table *table, struct entry *gap)
{
    for (struct entry *at = gap + 1; at->key; at++) {
        if (table_home(table, at->key) <= gap) {
            *gap = *at;
            gap = at;
        }
    }
    gap->key = 0;
    table->count--;
}

/* Removes the entry with this key into `taken`, if there is one. */
HOT bool table_take(struct table *table, uint64_t key, struct entry *taken)
{
    struct entry *entry = table_find(table, key);
    if (!entry)
        return false;
    /* By field, which lets the compiler keep them in registers. */
    *taken = (struct entry){key, entry->value, entry->owner, entry->kind, entry->device};
    table_remove(table, entry);
    return true;
}

/* For a caller that does not hold the table's lock. An entry that is not there is all zero. */
struct entry table_get_under(const struct table *table, struct lock *lock, uint64_t key);
bool table_take_under(struct table *table, struct lock *lock, uint64_t key, struct entry *taken);

/* Whether no entry is at or after this position. */
bool table_ends_at(const struct table *table, size_t position);

/* The next entry at or after `*position`, which starts at 0, or NULL. */
struct entry *table_next(const struct table *table, size_t *position);

/* Removes the entries that `matches` picks, and passes each to `consume` with the lock not held. */
void table_drain(struct table *table, struct lock *lock,
                 bool (*matches)(const struct entry *, uint64_t), uint64_t wanted,
                 void (*consume)(const struct entry *));

bool table_is_owned_by(const struct entry *entry, uint64_t owner);
