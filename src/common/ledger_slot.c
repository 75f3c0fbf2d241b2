#include "common/ledger_slot.h"

#include "common/ledger_lock.h"
#include "common/sys.h"

#include <stdio.h>
#include <sys/prctl.h>

/* The caller has a lock on the slot, so its owner is dead and no new one can claim it. */
static void clear_slot(struct ledger *ledger, uint32_t slot)
{
    for (int i = 0; i < LEDGER_DEVICES && atomic_load(&ledger->devices[i].key); i++) {
        struct ledger_cell *cell = &ledger->cells[i][slot];
        struct ledger_device *device = &ledger->devices[i];
        if (atomic_load(&cell->held_bytes))
            atomic_store(&ledger->reaped_ns, sys_now_ns());
        uint32_t holder = slot + 1;
        if (atomic_load(&device->ballast_slot) == holder) {
            atomic_store(&device->ballast_bytes, 0);
            atomic_compare_exchange_strong(&device->ballast_slot, &holder, 0);
        }
        atomic_store(&cell->settled_bytes, 0);
        atomic_store(&cell->overhead_bytes, 0);
        atomic_store(&cell->peak_bytes, 0);
        atomic_store(&cell->requested_bytes, 0);
        atomic_store(&cell->limit_bytes, 0);
        atomic_store(&cell->held_bytes, 0);
    }
    atomic_store(&ledger->slots[slot].refusals, 0);
    atomic_store(&ledger->slots[slot].pid, 0);
}

/* The lowest slot that can be locked, which keeps the part that every sum reads short. */
static int claim_slot(struct ledger_file *file, struct error *error)
{
    lock_take(&ledger_fork_lock);
    int fd = ledger_reopen(file), slot = 0;
    while (fd >= 0 && slot < LEDGER_SLOTS && !ledger_lock_try(fd, LEDGER_LOCK_SLOT + slot, F_WRLCK))
        slot++;
    if (slot == LEDGER_SLOTS)
        slot = error_set(error, "%s '%s' is full: it has %d processes; wait for one to end",
                         place_kind_name(file->place.kind), file->place.name, LEDGER_SLOTS);
    else if (fd < 0 || !(file->slot_lock = ledger_lock_keep(fd)))
        slot = error_set(error, "cannot lock %s/%s: %m", file->place.folder, file->place.file);
    sys_close(fd);
    lock_give(&ledger_fork_lock);
    return slot;
}

int ledger_check_locks(const struct ledger_file *file, struct error *error)
{
    int fd = ledger_reopen(file);
    bool held = fd >= 0 && ledger_lock_is_held(fd, file->slot < 0 ? LEDGER_LOCK_OPEN
                                                                  : LEDGER_LOCK_SLOT + file->slot);
    sys_close(fd);
    if (!held)
        return error_set(error,
                         "the file system of %s does not keep locks (overlayfs does not); set "
                         "BSGUARD_DIR to a folder on tmpfs or a local disk",
                         file->place.folder);
    return 0;
}

int ledger_join(struct ledger_file *file, const char *job, uint32_t flags, struct error *error)
{
    struct ledger *ledger = file->ledger;
    file->slot = file->open_lock ? claim_slot(file, error) : 0;
    if (file->slot < 0 || (file->open_lock && ledger_check_locks(file, error)))
        return -1;

    uint32_t index = (uint32_t)file->slot;
    clear_slot(ledger, index);
    for (uint32_t used = atomic_load(&ledger->slots_used); used <= index;)
        if (atomic_compare_exchange_weak(&ledger->slots_used, &used, index + 1))
            break;
    struct ledger_slot *slot = &ledger->slots[index];
    slot->uid = geteuid();
    prctl(PR_GET_NAME, slot->command);
    snprintf(slot->job, sizeof slot->job, "%s", job);
    atomic_store(&slot->flags, flags);
    atomic_store(&slot->pid, (uint32_t)getpid());
    return 0;
}

static bool is_worth_probing(const struct ledger_file *file, int device, uint32_t slot)
{
    const struct ledger *ledger = file->ledger;
    if ((int)slot == file->slot)
        return false;
    if (device == LEDGER_ALL_DEVICES)
        return atomic_load(&ledger->slots[slot].pid) != 0;
    return atomic_load(&ledger->cells[device][slot].held_bytes) ||
           atomic_load(&ledger->devices[device].ballast_slot) == slot + 1;
}

void ledger_reap(const struct ledger_file *file, int device)
{
    uint32_t slot = 0, count = ledger_slots_used(file->ledger);
    while (slot < count && !is_worth_probing(file, device, slot))
        slot++;
    if (slot == count)
        return;

    lock_take(&ledger_fork_lock);
    int fd = ledger_reopen(file);
    /* A read lock, so that a reaper stopped just here keeps no other from clearing the slot. */
    for (; fd >= 0 && slot < count; slot++) {
        if (!is_worth_probing(file, device, slot) ||
            !ledger_lock_try(fd, LEDGER_LOCK_SLOT + (int)slot, F_RDLCK))
            continue;
        clear_slot(file->ledger, slot);
        ledger_lock_try(fd, LEDGER_LOCK_SLOT + (int)slot, F_UNLCK);
    }
    sys_close(fd);
    lock_give(&ledger_fork_lock);
}
