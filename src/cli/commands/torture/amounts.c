#include "cli/commands/torture/amounts.h"

#include "cli/base/memory.h"

void amounts_add(struct site_amounts *amounts, struct site *site, uint64_t amount)
{
    amounts->items =
        xgrow(amounts->items, amounts->count, &amounts->capacity, sizeof *amounts->items);
    struct site_amount *place = amounts->items + amounts->count++;
    for (; place > amounts->items && place[-1].amount < amount; place--)
        *place = place[-1];
    *place = (struct site_amount){site, amount};
}
