#include "shim/watch/summary.h"

#include "common/ledger_slot.h"
#include "shim/base/log.h"
#include "shim/driver/driver.h"
#include "shim/state/process.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    EXPLAINED_REFUSALS = 5
};

struct line {
    char text[1900];
};

__attribute__((format(printf, 2, 3))) static void add(struct line *line, const char *format, ...)
{
    size_t length = strlen(line->text);
    va_list args;
    va_start(args, format);
    vsnprintf(line->text + length, sizeof line->text - length, format, args);
    va_end(args);
}

static const char *api_name(const struct event *event)
{
    return event->runtime_api ? event->runtime_api : event->api;
}

static uint64_t held_in_slot(const struct charge *charge, uint32_t slot, bool is_total)
{
    uint64_t bytes = is_total ? 0 : charge->cells[slot].settled_bytes;
    for (int i = 0; is_total && i < ledger_devices_used(charge->ledger); i++)
        bytes += charge->ledger->cells[i][slot].settled_bytes;
    return bytes;
}

/* Which member holds most, where there is more than one. */
static bool add_holder(struct line *line, const struct charge *charge, bool is_total)
{
    uint32_t own = (uint32_t)charge->file->slot, largest = own;
    uint64_t most_bytes = held_in_slot(charge, own, is_total);
    bool has_company = false;
    for (uint32_t i = 0; i < ledger_slots_used(charge->ledger); i++) {
        uint64_t bytes = held_in_slot(charge, i, is_total);
        if (i == own || !bytes || ledger_owner_is_gone(charge->file, i))
            continue;
        has_company = true;
        if (bytes > most_bytes)
            largest = i, most_bytes = bytes;
    }
    if (!has_company)
        return false;
    const struct ledger_slot *slot = &charge->ledger->slots[largest];
    char command[sizeof slot->command] = "";
    for (size_t i = 0; i + 1 < sizeof command && slot->command[i]; i++)
        command[i] =
            (char)(slot->command[i] >= ' ' && slot->command[i] <= '~' ? slot->command[i] : '?');
    if (largest == own)
        add(line, "; this process");
    else
        add(line, "; process %u (%s, user %u%s)", slot->pid, command, slot->uid,
            slot->pid_namespace == charge->ledger->slots[own].pid_namespace
                ? ""
                : ", in another PID namespace");
    add(line, " holds the most, %s ('bsguard top' lists all)", size_text(most_bytes).text);
    return true;
}

/* Where NVML's PIDs are another namespace's, our own entry cannot be told from the rest. A ledger
 * then knows who holds the card, if its members have most of it. */
static void add_card_holders(struct line *line, struct device *device)
{
    struct nvml_list list;
    char holders[200] = "";
    nvml_probe_processes(&device->nvml, &list);
    struct own_calls own = driver_begin_own_calls();
    if (nvml_list_bytes(&list, (unsigned)getpid()) ||
        (!device_footprint(device) && neighbours_have_our_pids(list.items, list.count)))
        neighbours_describe(list.items, list.count, holders, sizeof holders);
    driver_end_own_calls(own);
    if (*holders) {
        add(line, "; on it: %s ('bsguard top' lists all)", holders);
        return;
    }
    uint64_t used_bytes = nvml_probe_memory(&device->nvml).used;
    for (EACH_CHARGE(charge, device))
        if (charge_settled_by_all(charge) > used_bytes / 2 && add_holder(line, charge, false))
            return;
    if (used_bytes > 2 * device_footprint(device) + GIB)
        add(line, "; other processes hold about %s of it",
            size_text(used_bytes - device_footprint(device)).text);
}

static void add_shortfall(struct line *line, const struct request *request)
{
    const struct shortfall *shortfall = &request->shortfall;
    const struct charge *charge = shortfall->charge;
    uint64_t overhead_bytes =
        charge ? CHARGE_TOTAL(charge, overhead_bytes) : device_overhead(request->event.device);
    if (request->needed_bytes > request->event.bytes && request->event.bytes < SIZE_MAX_BYTES)
        add(line, " (%s in pages)", size_text(request->needed_bytes).text);
    add(line, ", held %s", size_text(shortfall->used_bytes).text);
    if (shortfall->is_total)
        add(line, " on all devices");
    else if (overhead_bytes)
        add(line, " (%s of it overhead)", size_text(overhead_bytes).text);
    add(line, ", %s %s", shortfall->is_total ? "total limit" : "limit",
        size_text(shortfall->limit_bytes).text);
    if (!charge)
        add(line, " (set by the program)");
    else if (charge->file->place.kind)
        add(line, " (%s '%s')", place_kind_name(charge->file->place.kind),
            charge->file->place.name);
    if (shortfall->used_bytes + request->needed_bytes <= shortfall->limit_bytes)
        add(line, "; the rest is reserved by a call that has not returned");
    if (charge)
        add_holder(line, charge, shortfall->is_total);
}

/* No wording here may look like a framework's own out-of-memory message. */
void summary_explain(enum event_kind kind, const struct request *request)
{
    static PER_PROCESS counter explained;
    uint64_t earlier = atomic_fetch_add(&explained, 1);
    if (log_level != LOG_DEBUG && earlier >= EXPLAINED_REFUSALS) {
        if (earlier == EXPLAINED_REFUSALS)
            log_summary("further refusals are only counted; BSGUARD_LOG_LEVEL=debug shows all");
        return;
    }
    const struct event *event = &request->event;
    struct line line = {""};
    add(&line, "%s %s on device %d: asked %s",
        kind == EVENT_REFUSED    ? "refused"
        : kind == EVENT_INJECTED ? "injected a failure into"
                                 : "the driver refused",
        api_name(event), event->device->ordinal, size_text(event->bytes).text);
    if (kind == EVENT_REFUSED)
        add_shortfall(&line, request);
    else
        add(&line, ", held %s", size_text(device_footprint(event->device)).text);
    if (kind == EVENT_DRIVER_REFUSED)
        add(&line, "; the %s card itself has no room", size_text(event->device->total_bytes).text);
    if (kind == EVENT_DRIVER_REFUSED && log_level != LOG_QUIET &&
        event->bytes <= event->device->total_bytes)
        add_card_holders(&line, event->device);
    log_summary("%s", line.text);
}

void summary_log_event(enum event_kind kind, const struct event *event)
{
    int ordinal = event->device->ordinal;
    uint64_t footprint_bytes = device_footprint(event->device);
    if (kind == EVENT_GRANTED || kind == EVENT_FREED)
        log_debug("%s %" PRIu64 " bytes at %#" PRIx64 " on device %d; footprint %" PRIu64,
                  kind == EVENT_FREED ? "freed" : api_name(event), event->bytes, event->key,
                  ordinal, footprint_bytes);
    else if (kind == EVENT_FOOTPRINT)
        log_debug("device %d: footprint %" PRIu64, ordinal, footprint_bytes);
}

static void add_device(struct line *line, const struct device *device)
{
    const struct charge *charge = &device->charges[0];
    add(line, "device %d peak %s", device->ordinal, size_text(charge->own->peak_bytes).text);
    if (device_limit(device) != LIMIT_NONE)
        add(line, " of %s", size_text(device_limit(device)).text);
    add(line, " (requested %s", size_text(device->peak_requested_bytes).text);
    if (device->peak_overhead_bytes)
        add(line, ", overhead %s, %s", size_text(device->peak_overhead_bytes).text,
            overhead_method_name(charge->entry->overhead_method));
    add(line, "); ");
}

static void add_count(struct line *line, const char *before, uint64_t count, const char *noun)
{
    add(line, "%s%" PRIu64 " %s%s", before, count, noun, count == 1 ? "" : "s");
}

void summary_print(void)
{
    struct line line = {""};
    for (int i = 0; i < device_count(); i++)
        if (devices[i].charges[0].own->peak_bytes)
            add_device(&line, &devices[i]);
    add_count(&line, "", process_tally.allocations, "allocation");
    add_count(&line, ", ", process_tally.refusals, "refusal");
    if (process_tally.driver_refusals)
        add_count(&line, ", ", process_tally.driver_refusals, "driver refusal");
    if (process_tally.injected)
        add_count(&line, ", ", process_tally.injected, "injected failure");
    log_summary("%s[%d]: %s", program_invocation_short_name, getpid(), line.text);
}
