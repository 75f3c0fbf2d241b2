/* A group's bounds: on each card, and on the sum over all cards. */
#pragma once

#include "common/ledger.h"
#include "common/limit.h"

/* At least one of the two bounds is set. */
struct quota {
    struct amount each;
    uint64_t total_bytes; /* 0 for none */
    uint32_t owner;       /* as in struct ledger_head */
    bool is_default;      /* it has the size that the folder's default gave it */
};

bool quota_is_valid(const struct quota *quota);

/* In their bounds. */
bool quota_equals(const struct quota *a, const struct quota *b);

/* All zero for a job. */
struct quota quota_read(const struct ledger_head *head);

/* Members may be reading: at no moment are the bounds looser than both the old and the new. */
void quota_write(struct ledger_head *head, const struct quota *quota);

/* The most that a group may hold on one card, if it holds nothing on the others. */
static inline uint64_t quota_on_card(const struct ledger_head *head, uint64_t card_bytes)
{
    uint64_t bytes = atomic_load(&head->quota_bytes);
    uint32_t millionths = atomic_load(&head->quota_millionths);
    uint64_t total_bytes = atomic_load(&head->total_quota_bytes);
    uint64_t share_bytes =
        millionths ? amount_of((struct amount){.millionths = millionths}, card_bytes) : bytes;
    bytes = share_bytes < bytes ? share_bytes : bytes;
    return total_bytes && total_bytes < bytes ? total_bytes : bytes;
}
