/* A hash table of fixed entries in mapped memory, so that the host's malloc is never involved.
 * The caller locks it. An entry's address holds only until the next insertion or removal. */
#pragma once

#include "common/lock.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct entry {
    uint64_t key; /* never zero */
    uint64_t value;
    uint32_t owner;
    uint16_t kind;
    uint16_t device;
};

/* All zero is an empty table. */
struct table {
    struct entry *entries;
    size_t capacity; /* a power of two */
    size_t count;
    unsigned shift;
};

bool table_grow(struct table *table, size_t more);

/* Gives the memory back, and leaves an empty table. */
void table_clear(struct table *table);

/* Makes sure that `more` insertions will succeed. False if the host is out of memory. */
static inline bool table_make_room(struct table *table, size_t more)
{
    return (table->count + more) * 2 <= table->capacity || table_grow(table, more);
}

/* Where a key belongs. Multiplying spreads evenly spaced addresses evenly. */
static inline size_t table_home(const struct table *table, uint64_t key)
{
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> table->shift;
}

/* The entry with this key, or the empty one where it would go. The table must have a capacity. */
static inline struct entry *table_probe(const struct table *table, uint64_t key)
{
    size_t at = table_home(table, key);
    while (table->entries[at].key && table->entries[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->entries[at];
}

static inline struct entry *table_find(const struct table *table, uint64_t key)
{
    struct entry *entry = table->count ? table_probe(table, key) : NULL;
    return entry && entry->key ? entry : NULL;
}

/* Adds or replaces. NULL if the host is out of memory. */
struct entry *table_put(struct table *table, struct entry entry);

/* Later entries move back into the gap, so searches never slow down with age. */
static inline void table_remove(struct table *table, struct entry *entry)
{
    size_t mask = table->capacity - 1, gap = (size_t)(entry - table->entries);
    for (size_t at = (gap + 1) & mask; table->entries[at].key; at = (at + 1) & mask) {
        if (((at - table_home(table, table->entries[at].key)) & mask) >= ((at - gap) & mask)) {
            table->entries[gap] = table->entries[at];
            gap = at;
        }
    }
    table->entries[gap].key = 0;
    table->count--;
}

/* Removes the entry with this key into `taken`, if there is one. */
static inline bool table_take(struct table *table, uint64_t key, struct entry *taken)
{
    struct entry *entry = table_find(table, key);
    if (entry) {
        *taken = *entry;
        table_remove(table, entry);
    }
    return entry;
}

/* The next entry at or after `*position`, which starts at 0, or NULL. */
struct entry *table_next(const struct table *table, size_t *position);

/* Removes the entries that `matches` picks, and passes each to `consume` with the lock not held. */
void table_drain(struct table *table, struct lock *lock,
                 bool (*matches)(const struct entry *, uint64_t), uint64_t wanted,
                 void (*consume)(const struct entry *));

bool table_is_owned_by(const struct entry *entry, uint64_t owner);
