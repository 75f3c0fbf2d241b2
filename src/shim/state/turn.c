#include "shim/state/turn.h"

#include "common/sys.h"
#include "shim/state/charges.h"

#define TURN_NS (500 * MS_NS)
#define PAUSE_NS (MS_NS / 5)

/* False if another of our threads has it. */
static bool take_in(const struct charge *charge)
{
    uint32_t own = (uint32_t)charge->file->slot + 1, awaited = 0, holder = 0;
    uint64_t since_ns = 0;
    for (unsigned round = 1;
         !atomic_compare_exchange_strong(&charge->entry->turn_slot, &holder, own); round++) {
        if (holder == own)
            return false;
        if (holder != awaited)
            awaited = holder, since_ns = sys_now_ns();
        if (sys_now_ns() - since_ns > TURN_NS)
            continue; /* expecting the one that has lasted */
        if (round % 64 == 0)
            charge_reap(charge);
        sys_sleep(PAUSE_NS);
        holder = 0;
    }
    return true;
}

unsigned turn_take(const struct device *device)
{
    unsigned taken = 0;
    for (EACH_CHARGE(charge, device))
        if (charge_is_contested(charge) && take_in(charge))
            taken |= 1U << (charge - device->charges);
    return taken;
}

void turn_give(const struct device *device, unsigned taken)
{
    for (EACH_CHARGE(charge, device))
        if (taken >> (charge - device->charges) & 1)
            atomic_compare_exchange_strong(&charge->entry->turn_slot,
                                           &(uint32_t){(uint32_t)charge->file->slot + 1}, 0);
}
