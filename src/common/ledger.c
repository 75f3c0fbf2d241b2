#include "common/ledger.h"

static uint64_t uuid_key(const struct uuid *uuid)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        hash = (hash ^ uuid->bytes[i]) * UINT64_C(0x100000001b3);
    return hash ? hash : 1;
}

int ledger_device_index(struct ledger *ledger, const struct uuid *uuid, uint64_t total_bytes)
{
    uint64_t key = uuid_key(uuid);
    for (int i = 0; i < LEDGER_DEVICES; i++) {
        struct ledger_device *device = &ledger->devices[i];
        uint64_t found = 0;
        if (!atomic_compare_exchange_strong(&device->key, &found, key) && found != key)
            continue;
        /* Whoever claimed the entry may have died here, so everyone completes it. */
        if (!atomic_load(&device->total_bytes)) {
            device->uuid = *uuid;
            atomic_store(&device->total_bytes, total_bytes ? total_bytes : 1);
        }
        return i;
    }
    return -1;
}

enum {
    MOST_JOBS = 64 /* beyond these, a promise counts once for each of its job's processes */
};

struct job_use {
    uint64_t key, promised_bytes, used_bytes;
};

static uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

uint64_t ledger_sum_promised(const struct ledger *ledger, int device, struct ledger_count how)
{
    struct job_use jobs[MOST_JOBS];
    unsigned job_count = 0;
    uint64_t sum = 0;
    for (uint32_t slot = 0, count = ledger_slots_used(ledger); slot < count; slot++) {
        const struct ledger_cell *cell = &ledger->cells[device][slot];
        struct job_use own = {cell->promise_key, cell->promised_bytes,
                              how.settled ? cell->settled_bytes : cell->held_bytes};
        if (how.leaves_out && (own.key || own.used_bytes) && how.leaves_out(how.context, slot))
            continue;
        if (!own.key || own.key == how.unpromised_key) {
            sum += own.used_bytes;
            continue;
        }
        unsigned i = 0;
        while (i < job_count && jobs[i].key != own.key)
            i++;
        if (i < job_count) {
            jobs[i].promised_bytes = greater(jobs[i].promised_bytes, own.promised_bytes);
            jobs[i].used_bytes += own.used_bytes;
        } else if (i < MOST_JOBS) {
            jobs[job_count++] = own;
        } else {
            sum += greater(own.promised_bytes, own.used_bytes);
        }
    }
    for (unsigned i = 0; i < job_count; i++)
        sum += greater(jobs[i].promised_bytes, jobs[i].used_bytes);
    return sum;
}

const char *overhead_method_name(enum overhead_method method)
{
    switch (method) {
    case OVERHEAD_CONFIGURED:
        return "configured";
    case OVERHEAD_NVML:
        return "nvml";
    case OVERHEAD_FREE_DIFFERENCE:
        return "free-difference";
    case OVERHEAD_ASSUMED:
        return "assumed";
    default:
        return "none";
    }
}
