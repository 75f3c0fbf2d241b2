#include "cli/trace/map.h"

#include "cli/base/memory.h"
#include "common/hash.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 16
};

static size_t home_of(const struct map *map, uint64_t key, uint32_t kind)
{
    return hash_mix(hash_add(key, 0) + kind) & (map->capacity - 1);
}

/* The entry, or the free place where it belongs. */
static inline struct map_entry *probe(const struct map *map, uint64_t key, uint32_t kind)
{
    size_t at = home_of(map, key, kind);
    while (map->entries[at].used && (map->entries[at].key != key || map->entries[at].kind != kind))
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

struct map_entry *map_find(const struct map *map, uint64_t key, uint32_t kind)
{
    struct map_entry *entry = map->count ? probe(map, key, kind) : NULL;
    return entry && entry->used ? entry : NULL;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    for (struct map_entry *entry = NULL; (entry = map_next(&old, entry));)
        *probe(map, entry->key, entry->kind) = *entry;
    free(old.entries);
}

struct map_entry *map_get(struct map *map, uint64_t key, uint32_t kind)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct map_entry *entry = probe(map, key, kind);
    if (!entry->used) {
        *entry = (struct map_entry){.key = key, .kind = kind, .used = true};
        map->count++;
    }
    return entry;
}

/* Later entries move back into the hole, so that no marker of a removal is left to pile up. */
void map_remove(struct map *map, struct map_entry *entry)
{
    size_t mask = map->capacity - 1, hole = (size_t)(entry - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].used; at = (at + 1) & mask) {
        size_t home = home_of(map, map->entries[at].key, map->entries[at].kind);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].used = false;
    map->count--;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
    for (size_t at = entry ? (size_t)(entry - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].used)
            return &map->entries[at];
    return NULL;
}
