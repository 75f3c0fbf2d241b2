/* A hash table from two numbers to two numbers, whose size follows the entries that it holds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint32_t kind; /* the second half of the key */
    bool used;
    uint64_t value;
    void *pointer;
};

/* All zero is empty. Adding or removing an entry may move the others. */
struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

struct map_entry *map_find(const struct map *map, uint64_t key, uint32_t kind);

/* Finds the entry, or adds it with a zero value and a null pointer. */
struct map_entry *map_get(struct map *map, uint64_t key, uint32_t kind);

void map_remove(struct map *map, struct map_entry *entry);
void map_free(struct map *map);

/* The entry after `entry`, or the first if that is NULL; NULL after the last. */
struct map_entry *map_next(const struct map *map, struct map_entry *entry);
