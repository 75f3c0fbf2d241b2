#include "cli/job/usage.h"

#include "cli/base/fields.h"
#include "common/ledger_slot.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void usage_read(const struct ledger_file *file, struct usage *usage)
{
    ledger_reap(file, LEDGER_ALL_DEVICES, REAP_ALL);
    const struct ledger *ledger = file->ledger;
    const struct ledger_totals *totals = &ledger->totals;
    *usage = (struct usage){
        .processes = totals->processes,
        .allocations = totals->allocations,
        .refusals = totals->refusals,
        .driver_refusals = totals->driver_refusals,
        .injected = totals->injected,
        .left_refused = totals->left_refused,
        .rules_fired = totals->rules_fired,
    };
    for (int i = 0; i < LEDGER_DEVICES; i++) {
        const struct ledger_device *device = &ledger->devices[i];
        if (!device->total_bytes)
            continue;
        usage->devices[usage->device_count++] = (struct device_usage){
            .index = i,
            .uuid = device->uuid,
            .total_bytes = device->total_bytes,
            .limit_bytes = file->place.kind == PLACE_GROUP
                               ? quota_on_card(&ledger->head, device->total_bytes)
                               : device->limit_bytes,
            .used_bytes = ledger_sum(&ledger->cells[i][0].settled_bytes, ledger_slots_used(ledger)),
            .peak_bytes = device->peak_bytes,
            .overhead_bytes = device->overhead_at_peak_bytes,
            .overhead_method = device->overhead_method,
        };
    }
}

const struct device_usage *usage_busiest(const struct usage *usage)
{
    const struct device_usage *busiest = NULL;
    for (unsigned i = 0; i < usage->device_count; i++)
        if (!busiest || usage->devices[i].peak_bytes > busiest->peak_bytes)
            busiest = &usage->devices[i];
    return busiest;
}

json_t *usage_devices_json(const struct usage *usage)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < usage->device_count; i++) {
        const struct device_usage *device = &usage->devices[i];
        json_t *limit = fields_count(device->limit_bytes);
        json_array_append_new(
            list, json_pack("{ss so sI sI ss sI}", "uuid", uuid_text(&device->uuid).text,
                            "limit_bytes", limit, "peak_bytes", (json_int_t)device->peak_bytes,
                            "overhead_bytes", (json_int_t)device->overhead_bytes, "overhead_method",
                            overhead_method_name(device->overhead_method), "total_bytes",
                            (json_int_t)device->total_bytes));
    }
    return list;
}

int usage_each_place(const char *folder, void (*visit)(const struct place *, void *), void *context,
                     struct error *error)
{
    int fd = place_open_folder(folder, false, error);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    struct dirent **entries;
    int count = scandirat(fd, ".", &entries, NULL, alphasort);
    close(fd);
    if (count < 0)
        return error_set(error, "cannot list %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        struct place place;
        if (place_from_file(&place, span_of(folder), span_of(entries[i]->d_name)))
            visit(&place, context);
        free(entries[i]);
    }
    free(entries);
    return 0;
}
