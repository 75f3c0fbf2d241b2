#include "common/ledger_slot.h"

#include "common/ledger_lock.h"
#include "common/sys.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>

enum {
    CLAIM_ROUNDS = 8
};

static void note_death(struct ledger_device *device, uint64_t bytes, uint32_t pid)
{
    uint64_t now_ns = sys_now_ns();
    if (now_ns - atomic_exchange(&device->reaped_ns, now_ns) > LEDGER_LATE_RETURN_NS)
        atomic_store(&device->reaped_bytes, 0);
    atomic_fetch_add(&device->reaped_bytes, bytes);
    atomic_store(&device->reaped_pid, pid);
}

/* The caller has a lock on the slot, so its owner is dead and no new one can claim it. */
static void clear_slot(struct ledger *ledger, uint32_t slot)
{
    for (int i = 0, count = ledger_devices_used(ledger); i < count; i++) {
        struct ledger_cell *cell = &ledger->cells[i][slot];
        struct ledger_device *device = &ledger->devices[i];
        uint64_t bytes = atomic_load(&cell->held_bytes);
        uint32_t holder = slot + 1;
        if (atomic_load(&device->ballast_slot) == holder) {
            bytes += atomic_exchange(&device->ballast_bytes, 0);
            atomic_compare_exchange_strong(&device->ballast_slot, &holder, 0);
        }
        if (bytes)
            note_death(device, bytes, ledger->slots[slot].pid);
        atomic_compare_exchange_strong(&device->turn_slot, &(uint32_t){slot + 1}, 0);
        atomic_store(&cell->settled_bytes, 0);
        atomic_store(&cell->overhead_bytes, 0);
        atomic_store(&cell->peak_bytes, 0);
        atomic_store(&cell->requested_bytes, 0);
        atomic_store(&cell->limit_bytes, 0);
        atomic_store(&cell->held_bytes, 0);
        atomic_store(&cell->promised_bytes, 0);
        atomic_store(&cell->promise_key, 0);
    }
    atomic_store(&ledger->slots[slot].refusals, 0);
    atomic_store(&ledger->slots[slot].robust_futex, 0);
    atomic_store(&ledger->slots[slot].pid, 0);
}

/* Clears a slot if it has no owner, and then leaves it read-locked. A read lock, so that a process
 * stopped just here keeps no other from clearing the slot. */
static bool lock_and_clear(struct ledger *ledger, int fd, uint32_t slot)
{
    if (!ledger_lock_try(fd, LEDGER_LOCK_SLOT + (int)slot, F_RDLCK))
        return false;
    clear_slot(ledger, slot);
    return true;
}

static void unlock_slot(int fd, uint32_t slot)
{
    ledger_lock_try(fd, LEDGER_LOCK_SLOT + (int)slot, F_UNLCK);
}

/* Gives back free slots from the end, or one crowded day would slow a group's sums for ever. A
 * joiner raises the count only once it has its slot, which the lock here excludes. */
static void trim_slots(struct ledger *ledger, int fd, int own_slot)
{
    for (uint32_t used; (used = ledger_slots_used(ledger)) > (uint32_t)(own_slot + 1);) {
        if (!lock_and_clear(ledger, fd, used - 1))
            return;
        uint32_t expected = used;
        bool trimmed =
            atomic_compare_exchange_strong(&ledger->head.slots_used, &expected, used - 1);
        unlock_slot(fd, used - 1);
        if (!trimmed)
            return;
    }
}

/* The lowest slot that can be had, which keeps the part that every sum reads short. It is cleared
 * before it is write-locked: after that, nobody else could strike out its dead owner's memory. */
static int lock_free_slot(struct ledger *ledger, int fd)
{
    for (int round = 0; round < CLAIM_ROUNDS; round++) {
        bool contested = false;
        for (uint32_t slot = 0; slot < LEDGER_SLOTS; slot++) {
            if (!lock_and_clear(ledger, fd, slot))
                continue;
            if (ledger_lock_try(fd, LEDGER_LOCK_SLOT + (int)slot, F_WRLCK))
                return (int)slot;
            unlock_slot(fd, slot);
            contested = true; /* by a reaper or another joiner, so the ledger may not be full */
        }
        if (!contested)
            break;
        sys_sleep((MS_NS + sys_now_ns() % MS_NS) << round);
    }
    return -1;
}

/* No futex was marked if the machine went down, or if the file is a copy. Claiming a slot has tried
 * the locks of all below it. */
static void clear_stale_futexes(struct ledger *ledger, int fd, int own_slot)
{
    for (uint32_t slot = (uint32_t)own_slot + 1; slot < ledger_slots_used(ledger); slot++)
        if (ledger->slots[slot].robust_futex && lock_and_clear(ledger, fd, slot))
            unlock_slot(fd, slot);
}

static int claim_slot(struct ledger_file *file, struct error *error)
{
    lock_take(&ledger_fork_lock);
    int fd = ledger_reopen(file), slot = fd < 0 ? -1 : lock_free_slot(file->ledger, fd);
    if (slot >= 0) {
        trim_slots(file->ledger, fd, slot);
        clear_stale_futexes(file->ledger, fd, slot);
    }
    if (slot < 0 && (errno == EAGAIN || errno == EACCES) && fd >= 0)
        error_set(error, "%s '%s' is full: it has %d processes; wait for one to end",
                  place_kind_name(file->place.kind), file->place.name, LEDGER_SLOTS);
    else if (slot < 0 || !(file->slot_lock = ledger_lock_keep(fd)))
        slot = error_set(error, "cannot lock %s/%s: %m", file->place.folder, file->place.file);
    sys_close(fd);
    lock_give(&ledger_fork_lock);
    return slot;
}

int ledger_check_locks(const struct ledger_file *file, struct error *error)
{
    if (place_is_on_network(file->place.folder))
        return error_set(error,
                         "%s is on a network file system; set BSGUARD_DIR to a folder on tmpfs or "
                         "a local disk",
                         file->place.folder);
    int fd = ledger_reopen(file);
    if (fd < 0)
        return error_set(error, "cannot open %s/%s: %m", file->place.folder, file->place.file);
    bool held =
        ledger_lock_is_held(fd, file->slot < 0 ? LEDGER_LOCK_OPEN : LEDGER_LOCK_SLOT + file->slot);
    sys_close(fd);
    if (!held)
        return error_set(error,
                         "the file system of %s does not keep locks; set BSGUARD_DIR to a "
                         "folder on tmpfs or a local disk",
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
    for (uint32_t used = atomic_load(&ledger->head.slots_used); used <= index;)
        if (atomic_compare_exchange_weak(&ledger->head.slots_used, &used, index + 1))
            break;
    struct ledger_slot *slot = &ledger->slots[index];
    slot->uid = geteuid();
    slot->pid_namespace = file->open_lock ? sys_pid_namespace() : 0;
    snprintf(slot->command, sizeof slot->command, "%s", program_invocation_short_name);
    snprintf(slot->job, sizeof slot->job, "%s", job);
    atomic_store(&slot->flags, flags);
    atomic_store(&slot->pid, (uint32_t)getpid());
    return 0;
}

/* The PID is read last and again, so that a yes also covers whatever was read of the slot before.
 */
bool ledger_owner_is_gone(const struct ledger_file *file, uint32_t index)
{
    const struct ledger_slot *slot = &file->ledger->slots[index];
    uint32_t pid = atomic_load(&slot->pid), ours = file->ledger->slots[file->slot].pid_namespace;
    return pid && pid <= INT32_MAX && ours && slot->pid_namespace == ours && kill((pid_t)pid, 0) &&
           errno == ESRCH && atomic_load(&slot->pid) == pid;
}

static bool holds_memory(const struct ledger *ledger, int device, uint32_t slot)
{
    if (device == LEDGER_ALL_DEVICES)
        return atomic_load(&ledger->slots[slot].pid) != 0;
    return atomic_load(&ledger->cells[device][slot].held_bytes) ||
           atomic_load(&ledger->cells[device][slot].promise_key) ||
           atomic_load(&ledger->devices[device].ballast_slot) == slot + 1;
}

static bool is_surely_alive(const struct ledger_slot *slot)
{
    uint32_t word = atomic_load(&slot->robust_futex);
    return word & FUTEX_TID_MASK && !(word & FUTEX_OWNER_DIED) && slot->flags & SLOT_HAS_FUTEX;
}

static bool is_worth_probing(const struct ledger_file *file, int device, enum ledger_reaping whom,
                             uint32_t slot)
{
    return (int)slot != file->slot && holds_memory(file->ledger, device, slot) &&
           (whom == REAP_ALL || !is_surely_alive(&file->ledger->slots[slot]));
}

bool ledger_reap(const struct ledger_file *file, int device, enum ledger_reaping whom)
{
    uint32_t slot = 0, count = ledger_slots_used(file->ledger);
    while (slot < count && !is_worth_probing(file, device, whom, slot))
        slot++;
    if (slot == count)
        return true;

    lock_take(&ledger_fork_lock);
    int kept = ledger_kept_descriptor(file), fd = kept < 0 ? ledger_reopen(file) : kept;
    for (; fd >= 0 && slot < count; slot++)
        if (is_worth_probing(file, device, whom, slot) && lock_and_clear(file->ledger, fd, slot))
            unlock_slot(fd, slot);
    if (fd >= 0)
        trim_slots(file->ledger, fd, file->slot);
    if (fd != kept)
        sys_close(fd);
    lock_give(&ledger_fork_lock);
    return fd >= 0;
}
