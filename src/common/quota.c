#include "common/quota.h"

bool quota_is_valid(const struct quota *quota)
{
    return (amount_is_set(quota->each) || quota->total_bytes) &&
           quota->each.bytes <= SIZE_MAX_BYTES && quota->each.millionths <= 1000000 &&
           quota->total_bytes <= SIZE_MAX_BYTES;
}

bool quota_equals(const struct quota *a, const struct quota *b)
{
    return a->each.bytes == b->each.bytes && a->each.millionths == b->each.millionths &&
           a->total_bytes == b->total_bytes;
}

struct quota quota_read(const struct ledger_head *head)
{
    struct quota quota = {{head->quota_bytes, head->quota_millionths},
                          head->total_quota_bytes,
                          head->owner,
                          head->is_default};
    if (quota.each.bytes == SIZE_MAX_BYTES && (quota.each.millionths || quota.total_bytes))
        quota.each.bytes = 0;
    return quota;
}

void quota_write(struct ledger_head *head, const struct quota *quota)
{
    bool is_plain = !quota->each.millionths && !quota->total_bytes;
    if (!is_plain)
        head->version = LEDGER_VERSION;
    if (quota->each.bytes)
        head->quota_bytes = quota->each.bytes;
    if (quota->each.millionths)
        head->quota_millionths = quota->each.millionths;
    if (quota->total_bytes)
        head->total_quota_bytes = quota->total_bytes;

    head->quota_bytes = quota->each.bytes ?: SIZE_MAX_BYTES;
    head->quota_millionths = quota->each.millionths;
    head->total_quota_bytes = quota->total_bytes;
    head->owner = quota->owner;
    head->is_default = quota->is_default;
    if (is_plain)
        head->version = LEDGER_PLAIN_VERSION;
}
