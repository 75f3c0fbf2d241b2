#include "shim/base/table.h"

#include <sys/mman.h>

enum {
    FIRST_CAPACITY = 128,
    HOMES_PER_ENTRY = 2,
};

static size_t mapped_bytes(const struct table *table)
{
    return table->most * (HOMES_PER_ENTRY + 1) * sizeof *table->entries;
}

bool table_grow(struct table *table, size_t more)
{
    size_t capacity = FIRST_CAPACITY;
    while (capacity < (table->count + more) * HOMES_PER_ENTRY)
        capacity *= 2;
    struct table grown = {.count = table->count, .most = capacity / HOMES_PER_ENTRY};
    grown.shift = 64 - (unsigned)__builtin_ctzll(capacity);
    grown.entries = mmap(NULL, mapped_bytes(&grown), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (grown.entries == MAP_FAILED)
        return false;
    size_t position = 0;
    for (const struct entry *entry; (entry = table_next(table, &position));)
        *table_place(&grown, entry->key) = *entry;
    table_clear(table);
    *table = grown;
    return true;
}

void table_clear(struct table *table)
{
    if (table->entries)
        munmap(table->entries, mapped_bytes(table));
    *table = (struct table){0};
}

struct entry *table_put(struct table *table, struct entry entry)
{
    if (!table_make_room(table, 1))
        return NULL;
    struct entry *place = table_place(table, entry.key);
    table->count += !place->key;
    *place = entry;
    return place;
}

struct entry table_get_under(const struct table *table, struct lock *lock, uint64_t key)
{
    lock_take(lock);
    const struct entry *found = table_find(table, key);
    struct entry copy = found ? *found : (struct entry){0};
    lock_give(lock);
    return copy;
}

bool table_take_under(struct table *table, struct lock *lock, uint64_t key, struct entry *taken)
{
    lock_take(lock);
    bool known = table_take(table, key, taken);
    lock_give(lock);
    return known;
}

bool table_ends_at(const struct table *table, size_t position)
{
    return !table->count || position * sizeof *table->entries >= mapped_bytes(table) ||
           (position >= table->most * HOMES_PER_ENTRY && !table->entries[position].key);
}

struct entry *table_next(const struct table *table, size_t *position)
{
    while (!table_ends_at(table, *position))
        if (table->entries[(*position)++].key)
            return &table->entries[*position - 1];
    return NULL;
}

/* Other threads move entries while the lock is not held, so it goes round until it finds none. */
void table_drain(struct table *table, struct lock *lock,
                 bool (*matches)(const struct entry *, uint64_t), uint64_t wanted,
                 void (*consume)(const struct entry *))
{
    lock_take(lock);
    for (bool found = true; found;) {
        found = false;
        size_t position = 0;
        for (struct entry *entry; (entry = table_next(table, &position));) {
            if (!matches(entry, wanted))
                continue;
            struct entry taken = *entry;
            table_remove(table, entry);
            position--;
            found = true;
            lock_give(lock);
            if (consume)
                consume(&taken);
            lock_take(lock);
        }
    }
    lock_give(lock);
}

bool table_is_owned_by(const struct entry *entry, uint64_t owner)
{
    return entry->owner == owner;
}
