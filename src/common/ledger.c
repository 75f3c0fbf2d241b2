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
