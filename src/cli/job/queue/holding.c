#include "cli/job/queue/holding.h"

#include "common/ledger.h"
#include "common/ledger_lock.h"
#include "common/sys.h"

#include <string.h>
#include <sys/param.h>

/* A ledger learns of a free only after the driver, so NVML's figure counts where it is lower. */
static uint64_t listed_bytes(const struct monitor_view *view, const struct uuid *uuid, uint32_t pid)
{
    for (unsigned i = 0; view && i < view->card_count; i++) {
        const struct monitor_card *card = &view->cards[i];
        for (unsigned j = 0; uuid_equals(&card->uuid, uuid) && j < card->process_count; j++)
            if (card->processes[j].pid == pid)
                return card->processes[j].used_bytes;
    }
    return UINT64_MAX;
}

/* Another user's ledger is read and never mapped: its owner could truncate it under us. Only as far
 * as its slots is this ever touched. */
static struct ledger start;

static int read_start(const struct queued *holder)
{
    int fd = ticket_open_ledger(holder->folder, holder->name);
    ssize_t head = offsetof(struct ledger, slots);
    if (fd >= 0 && pread(fd, &start, (size_t)head, 0) == head &&
        pread(fd, start.slots, ledger_slots_used(&start) * sizeof *start.slots, head) >= 0)
        return fd;
    sys_close(fd);
    return -1;
}

static uint64_t read_device(int fd, int device, const struct monitor_view *view)
{
    static struct ledger_cell cells[LEDGER_SLOTS];
    size_t row = offsetof(struct ledger, cells) + (size_t)device * sizeof cells;
    ssize_t length = pread(fd, cells, ledger_slots_used(&start) * sizeof *cells, (off_t)row);
    uint64_t sum = 0;
    for (int slot = 0; slot < length / (ssize_t)sizeof *cells; slot++) {
        uint64_t bytes =
            MIN(cells[slot].settled_bytes + cells[slot].ballast_bytes,
                listed_bytes(view, &start.devices[device].uuid, start.slots[slot].pid));
        sum += bytes && ledger_lock_is_held(fd, LEDGER_LOCK_SLOT + slot) ? bytes : 0;
    }
    return sum;
}

void holding_read(struct queued *holder, const struct monitor_view *view)
{
    memset(holder->used_bytes, 0, sizeof holder->used_bytes);
    holder->allocations = 0;
    int fd = read_start(holder);
    if (fd >= 0) {
        holder->allocations = start.totals.allocations;
        for (int device = 0; device < ledger_devices_used(&start); device++) {
            int index = ticket_chosen_index(&holder->ticket, &start.devices[device].uuid);
            if (index >= 0)
                holder->used_bytes[index] = read_device(fd, device, view);
        }
    }
    sys_close(fd);
}

bool holding_has_member(const struct queued *holder, uint32_t pid)
{
    int fd = read_start(holder);
    sys_close(fd);
    for (uint32_t i = 0; fd >= 0 && i < ledger_slots_used(&start); i++)
        if (start.slots[i].pid == pid)
            return true;
    return false;
}
