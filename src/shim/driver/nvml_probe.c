#include "shim/driver/nvml_probe.h"

#include "common/standard_fds.h"
#include "common/sys.h"
#include "shim/base/dl.h"
#include "shim/driver/driver.h"

enum {
    UNTRIED,
    USABLE,
    UNUSABLE
};

static PER_PROCESS atomic_int state;

/* With no lock, because dlopen waits for other threads' constructors. A race starts NVML twice,
 * which it counts and allows. */
static bool start(void)
{
    if (atomic_load(&state) == UNTRIED) {
        standard_fds_cover(); /* NVML keeps descriptors open */
        driver_resolve();
        if (!driver_has(FN_nvmlInit_v2) &&
            !dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE))
            dlerror(); /* the host must not find our failure there */
        driver_resolve();
        atomic_store(&state, DRIVER(nvmlInit_v2)() == NVML_OK ? USABLE : UNUSABLE);
        standard_fds_uncover();
    }
    driver_resolve(); /* the host may have unloaded the copy that it loaded */
    return atomic_load(&state) == USABLE && driver_has(FN_nvmlInit_v2);
}

static cu_handle handle_of(struct nvml_card *card)
{
    if (!start())
        return NULL;
    cu_handle handle = atomic_load(&card->handle);
    if (!handle &&
        DRIVER(nvmlDeviceGetHandleByUUID)(uuid_text(card->uuid).text, &handle) != NVML_OK &&
        DRIVER(nvmlDeviceGetHandleByUUID)(uuid_text_of_mig(card->uuid).text, &handle) != NVML_OK)
        return NULL;
    atomic_store(&card->handle, handle);
    return handle;
}

bool nvml_probe_free(struct nvml_card *card, uint64_t *free_bytes)
{
    struct nvml_memory memory = {0};
    cu_handle handle = handle_of(card);
    bool known = handle && DRIVER(nvmlDeviceGetMemoryInfo)(handle, &memory) == NVML_OK;
    *free_bytes = memory.free;
    return known;
}

struct nvml_memory_v2 nvml_probe_memory(struct nvml_card *card)
{
    struct nvml_memory_v2 memory = {.version = sizeof memory | 2 << 24};
    struct own_calls own = driver_begin_own_calls();
    cu_handle handle = handle_of(card);
    bool known = handle && DRIVER(nvmlDeviceGetMemoryInfo_v2)(handle, &memory) == NVML_OK;
    driver_end_own_calls(own);
    return known ? memory : (struct nvml_memory_v2){0};
}

static bool list_processes(struct nvml_card *card, struct nvml_list *list)
{
    unsigned count = NVML_LIST_MAX;
    cu_handle handle = handle_of(card);
    list->count = 0;
    if (!handle || (driver_has(FN_nvmlDeviceGetComputeRunningProcesses_v3)
                        ? DRIVER(nvmlDeviceGetComputeRunningProcesses_v3)
                        : DRIVER(nvmlDeviceGetComputeRunningProcesses_v2))(handle, &count,
                                                                           list->items) != NVML_OK)
        return false;
    /* Containers can see a PID with no figure beside it. */
    for (unsigned i = 0; i < count && i < NVML_LIST_MAX; i++)
        if (neighbour_bytes(&list->items[i]))
            list->items[list->count++] = list->items[i];
    return true;
}

bool nvml_probe_processes(struct nvml_card *card, struct nvml_list *list)
{
    struct own_calls own = driver_begin_own_calls();
    bool known = list_processes(card, list);
    driver_end_own_calls(own);
    return known;
}

uint64_t nvml_list_bytes(const struct nvml_list *list, unsigned pid)
{
    uint64_t bytes = 0;
    unsigned matches = 0;
    for (unsigned i = 0; i < list->count; i++)
        if (list->items[i].pid == pid)
            bytes = list->items[i].used_bytes, matches++;
    return matches == 1 ? bytes : 0;
}

bool nvml_probe_pids_are_ours(void)
{
    return sys_pid_namespace() == SYS_FIRST_PID_NAMESPACE;
}
