#include "sim/libs/gate/held.h"

#include "sim/libs/gate/hash.h"

#include <stdatomic.h>

#define BUCKET_BITS 16
#define PLACES 7

static struct bucket {
    const void *_Atomic places[PLACES];
    atomic_size_t overflow; /* how many found no place */
} buckets[1 << BUCKET_BITS];

static bool replace(struct bucket *bucket, const void *old, const void *new)
{
    for (size_t i = 0; i < PLACES; i++)
        if (atomic_compare_exchange_strong(&bucket->places[i], &(const void *){old}, new))
            return true;
    return false;
}

void held_add(const void *storage)
{
    struct bucket *bucket = &buckets[hash_address(storage, BUCKET_BITS)];
    if (!replace(bucket, NULL, storage))
        bucket->overflow++;
}

void held_remove(const void *storage)
{
    struct bucket *bucket = &buckets[hash_address(storage, BUCKET_BITS)];
    if (!replace(bucket, storage, NULL))
        bucket->overflow--;
}

bool held_may_have(const void *storage)
{
    const struct bucket *bucket = &buckets[hash_address(storage, BUCKET_BITS)];
    for (size_t i = 0; i < PLACES; i++)
        if (bucket->places[i] == storage)
            return true;
    return bucket->overflow;
}
