/* The functions of include/bsguard.h. */
#define BSGUARD_IMPLEMENTATION
#include "bsguard.h"

#include "common/sys.h"
#include "common/trace_format.h"
#include "shim/account/context.h"
#include "shim/base/log.h"
#include "shim/entry/launches.h"
#include "shim/life.h"
#include "shim/watch/trace.h"

#include <stdio.h>
#include <sys/resource.h>

_Static_assert(BSGUARD_NO_LIMIT == LIMIT_NONE, "limits are passed on as they are");

enum {
    LINE_BYTES = 900,
    LABEL_BYTES = 200
};

/* The value of `work`, which runs as a guest with the settings read. */
#define AS_GUEST(work)             \
    ({                             \
        struct guest_call call;    \
        int result = BSGUARD_BUSY; \
        if (guest_enter(&call)) {  \
            life_prepare();        \
            result = (work);       \
            guest_leave(&call);    \
        }                          \
        result;                    \
    })

static int invalid(const char *function, const char *cause)
{
    log_always("%s: %s", function, cause);
    return BSGUARD_INVALID;
}

static struct device *find_device(int ordinal)
{
    if (!process_is_attached() || ordinal < BSGUARD_CURRENT_DEVICE)
        return NULL;
    return ordinal == BSGUARD_CURRENT_DEVICE ? context_device() : device_for_ordinal(ordinal);
}

static struct bsguard_usage usage_of(const struct device *device)
{
    return (struct bsguard_usage){
        .requested_bytes = device_requested(device),
        .peak_requested_bytes = device->peak_requested_bytes,
        .footprint_bytes = device_footprint(device),
        .peak_footprint_bytes = device->peak_bytes,
        .limit_bytes = device_limit(device),
    };
}

static int get_usage(const struct device *device, struct bsguard_usage *usage)
{
    if (!usage)
        return invalid("bsguard_get_usage", "the output is null");
    if (!device)
        return BSGUARD_NO_DEVICE;
    *usage = usage_of(device);
    return BSGUARD_OK;
}

int bsguard_get_usage(int device, struct bsguard_usage *usage)
{
    return AS_GUEST(get_usage(find_device(device), usage));
}

static int get_counts(struct bsguard_counts *counts)
{
    if (!counts)
        return invalid("bsguard_get_counts", "the output is null");
    *counts = (struct bsguard_counts){
        .allocations = process_tally.allocations,
        .refusals = process_tally.refusals,
        .driver_refusals = process_tally.driver_refusals,
        .injected = process_tally.injected,
    };
    return BSGUARD_OK;
}

int bsguard_get_counts(struct bsguard_counts *counts)
{
    return AS_GUEST(get_counts(counts));
}

static int reset_peaks(struct device *device)
{
    if (!device)
        return BSGUARD_NO_DEVICE;
    atomic_store(&device->peak_bytes, device_footprint(device));
    atomic_store(&device->peak_requested_bytes, device_requested(device));
    return BSGUARD_OK;
}

int bsguard_reset_peaks(int device)
{
    return AS_GUEST(reset_peaks(find_device(device)));
}

static uint64_t host_resident_bytes(void)
{
    char text[128];
    sys_read_text("/proc/self/statm", text, sizeof text);
    struct span rest = span_of(text);
    span_split(&rest, ' ');
    uint64_t pages;
    if (!rest.start || !span_to_u64(span_split(&rest, ' '), &pages))
        return 0;
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

static int log_usage(const char *label)
{
    char line[LINE_BYTES];
    size_t length = (size_t)snprintf(line, sizeof line, "%.*s: ", LABEL_BYTES, label);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ')
            line[i] = ' ';
    for (int i = 0; i < device_count() && length < sizeof line; i++) {
        struct bsguard_usage usage = usage_of(&devices[i]);
        if (devices[i].ordinal < 0 || (!usage.peak_footprint_bytes && device_count() > 1))
            continue;
        length += (size_t)snprintf(
            line + length, sizeof line - length,
            "device %d requested %s (peak %s), footprint %s (peak %s); ", devices[i].ordinal,
            size_text(usage.requested_bytes).text, size_text(usage.peak_requested_bytes).text,
            size_text(usage.footprint_bytes).text, size_text(usage.peak_footprint_bytes).text);
    }
    uint64_t host_bytes = host_resident_bytes();
    struct rusage resources = {0};
    getrusage(RUSAGE_SELF, &resources);
    uint64_t host_peak_bytes = (uint64_t)resources.ru_maxrss * KIB;
    log_always("%shost %s (peak %s)", line, size_text(host_bytes).text,
               size_text(host_peak_bytes > host_bytes ? host_peak_bytes : host_bytes).text);
    trace_mark(label);
    return BSGUARD_OK;
}

int bsguard_log(const char *label)
{
    return AS_GUEST(log_usage(label ?: "usage"));
}

static int mark_step(void)
{
    launches_mark_step();
    trace_mark(TRACE_STEP_LABEL);
    return BSGUARD_OK;
}

int bsguard_mark_step(void)
{
    return AS_GUEST(mark_step());
}

static int set_ceiling(const char *function, enum ceiling ceiling, int ordinal,
                       uint64_t limit_bytes)
{
    if (!limit_bytes)
        return invalid(function, "the limit is zero; 1 refuses every request");
    if (!device_set_ceiling(ceiling, ordinal, limit_bytes))
        return BSGUARD_NO_DEVICE;
    charges_end_leases();
    return BSGUARD_OK;
}

/* One that no ceiling takes, if there is no such device. */
static int ordinal_of(int wanted)
{
    const struct device *device = find_device(wanted);
    return device ? device->ordinal : -1;
}

int bsguard_tighten_limit(int device, uint64_t limit_bytes)
{
    return AS_GUEST(set_ceiling(__func__, CEILING_LASTING, ordinal_of(device), limit_bytes));
}

int bsguard_restore_limit(int device)
{
    return AS_GUEST(set_ceiling(__func__, CEILING_LASTING, ordinal_of(device), LIMIT_NONE));
}

int bsguard_set_temporary_limit(int device, uint64_t limit_bytes)
{
    return AS_GUEST(set_ceiling(__func__, CEILING_TEMPORARY, device, limit_bytes));
}

/* The rules that bsguard_inject added last, or 0 and how many requests they had failed. */
static _Atomic uint64_t injected_id;
static PER_PROCESS _Atomic uint64_t cleared_faults;

static int set_rules(const char *rules)
{
    struct error error;
    uint64_t id, faults;
    if (inject_add(span_of(rules), &id, &error))
        return invalid("bsguard_inject", error.message);
    if (inject_remove(atomic_exchange(&injected_id, id), &faults))
        cleared_faults = faults;
    return BSGUARD_OK;
}

int bsguard_inject(const char *rules)
{
    return AS_GUEST(set_rules(rules ?: ""));
}

static int get_injected(uint64_t *count)
{
    if (!count)
        return invalid("bsguard_get_injected", "the output is null");
    if (!inject_added_faults(injected_id, count))
        *count = cleared_faults;
    return BSGUARD_OK;
}

int bsguard_get_injected(uint64_t *count)
{
    return AS_GUEST(get_injected(count));
}

static int add_rules(const char *rules, uint64_t *id, char *cause, size_t cause_size)
{
    struct error error = {"the output is null"};
    uint64_t added;
    if (id && !inject_add(span_of(rules), &added, &error)) {
        if (added) {
            *id = added;
            return BSGUARD_OK;
        }
        error_set(&error, "there is no rule; from=1 fails every request");
    }
    if (!cause)
        return invalid("bsguard_add_rules", error.message);
    snprintf(cause, cause_size, "%s", error.message);
    return BSGUARD_INVALID;
}

int bsguard_add_rules(const char *rules, uint64_t *id, char *cause, size_t cause_size)
{
    return AS_GUEST(add_rules(rules ?: "", id, cause, cause_size));
}

static int count_faults(const char *function, bool (*counter_of)(uint64_t, uint64_t *), uint64_t id,
                        uint64_t *count)
{
    if (!count)
        return invalid(function, "the output is null");
    return counter_of(id, count) ? BSGUARD_OK : invalid(function, "no rules have that ID");
}

int bsguard_get_faults(uint64_t id, uint64_t *count)
{
    return AS_GUEST(count_faults(__func__, inject_added_faults, id, count));
}

int bsguard_remove_rules(uint64_t id, uint64_t *count)
{
    return AS_GUEST(count_faults(__func__, inject_remove, id, count));
}
