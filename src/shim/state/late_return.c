#include "shim/state/late_return.h"

#include "common/ledger_slot.h"
#include "shim/state/charges.h"

#include <stdio.h>
#include <string.h>

/* In /proc/PID/stat, counting from the state. */
enum {
    FIELD_FLAGS = 6,
    FIELD_THREADS = 17,
    FLAG_EXITING = 4,
};

/* A zombie with no other thread has closed all its files. */
static bool is_exiting(uint32_t pid)
{
    char path[32], text[512];
    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    sys_read_text(path, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1])
        return false;
    uint64_t fields[FIELD_THREADS + 1] = {0};
    struct span rest = span_of(name_end + 2);
    for (int i = 0; i <= FIELD_THREADS && rest.start; i++)
        span_to_u64(span_split(&rest, ' '), &fields[i]);
    return fields[FIELD_FLAGS] & FLAG_EXITING && (name_end[2] != 'Z' || fields[FIELD_THREADS] > 1);
}

/* A member that ended long ago is struck out only when another looks, so the time of that says
 * little. Its memory is still on the card if it is still exiting, or if no process accounts for it.
 */
static uint64_t still_to_come(struct device *device, const struct ledger_device *entry,
                              const struct nvml_memory_v2 *memory)
{
    uint32_t pid = entry->reaped_pid;
    struct nvml_list list;
    if (!memory->total || !nvml_probe_processes(&device->nvml, &list))
        return entry->reaped_bytes;
    uint64_t unowned_bytes = memory->used;
    for (unsigned i = 0; i < list.count; i++)
        if (list.items[i].pid != pid)
            unowned_bytes = excess(unowned_bytes, list.items[i].used_bytes);
    return is_exiting(pid) ? entry->reaped_bytes : lesser(entry->reaped_bytes, unowned_bytes);
}

bool late_return_await(struct device *device, uint64_t bytes, bool *was_last)
{
    bool is_recent = false;
    for (EACH_CHARGE(charge, device)) {
        charge_reap(charge);
        uint64_t reaped_ns = atomic_load(&charge->entry->reaped_ns);
        if (!reaped_ns || sys_now_ns() - reaped_ns >= LEDGER_LATE_RETURN_NS)
            continue;
        struct nvml_memory_v2 memory = nvml_probe_memory(&device->nvml);
        uint64_t coming_bytes = still_to_come(device, charge->entry, &memory);
        if (coming_bytes && (!memory.total || memory.free + coming_bytes >= bytes)) {
            sys_sleep(20 * MS_NS);
            return true;
        }
        is_recent = true;
    }
    return is_recent && !*was_last && (*was_last = true);
}
