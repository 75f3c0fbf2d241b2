#include "cli/job/driver_call.h"

#include <stdio.h>

static unsigned list_kind(void *nvml, void *card, const char *kind, struct neighbour *list,
                          unsigned most)
{
    for (int version = 3; version >= 2; version--) {
        char name[64];
        snprintf(name, sizeof name, "nvmlDeviceGet%sRunningProcesses_v%d", kind, version);
        unsigned count = most;
        if (!CALL(nvml, name, (void *, unsigned *, struct neighbour *), card, &count, list))
            return count <= most ? count : 0;
    }
    return 0;
}

unsigned driver_list_processes(void *nvml, void *card, struct neighbour *list, unsigned most)
{
    unsigned count = list_kind(nvml, card, "Compute", list, most);
    return count + list_kind(nvml, card, "Graphics", list + count, most - count);
}
