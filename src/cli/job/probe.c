#include "cli/job/probe.h"

#include "cli/job/driver_call.h"
#include "common/host_memory.h"

#include <bsguard.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ATTRIBUTE_INTEGRATED = 18,
    MOST_NEIGHBOURS = 1024,
};

static int driver_error(void *cuda, const char *call, int code, struct error *error)
{
    const char *name = NULL;
    CALL(cuda, "cuGetErrorName", (int, const char **), code, &name);
    return error_set(error, "%s failed with %s (%d)", call, name ? name : "an error", code);
}

static void read_neighbours(void *nvml, void *handle, struct probe_device *device)
{
    static struct neighbour list[2 * MOST_NEIGHBOURS];
    unsigned count = driver_list_processes(nvml, handle, list, 2 * MOST_NEIGHBOURS);
    neighbours_describe(list, count, device->neighbours, sizeof device->neighbours);
}

static bool read_free_from_nvml(void *nvml, void *handle, struct probe_device *device)
{
    struct {
        unsigned long long total, free, used;
    } memory;
    if (CALL(nvml, "nvmlDeviceGetMemoryInfo", (void *, void *), handle, &memory))
        return false;
    device->free_bytes = memory.free < device->total_bytes ? memory.free : device->total_bytes;
    return true;
}

/* The probe's own context is then missing from it. A card too full for one has nothing free. */
static void read_free_from_context(void *cuda, int handle, struct probe_device *device)
{
    void *context;
    size_t free_bytes, total_bytes;
    if (CALL(cuda, "cuDevicePrimaryCtxRetain", (void **, int), &context, handle))
        return;
    if (!CALL(cuda, "cuCtxSetCurrent", (void *), context) &&
        !CALL(cuda, "cuMemGetInfo_v2", (size_t *, size_t *), &free_bytes, &total_bytes))
        device->free_bytes = free_bytes;
    CALL(cuda, "cuDevicePrimaryCtxRelease_v2", (int), handle);
}

/* Under a limit, the shim has already counted the page cache. */
static void count_page_cache(void *cuda, int handle, int ordinal, struct probe_device *device)
{
    int is_unified = 0;
    struct bsguard_usage usage;
    CALL(cuda, "cuDeviceGetAttribute", (int *, int, int), &is_unified, ATTRIBUTE_INTEGRATED,
         handle);
    if (is_unified && (bsguard_get_usage(ordinal, &usage) || usage.limit_bytes == BSGUARD_NO_LIMIT))
        device->free_bytes = host_memory_free_for_gpu(device->free_bytes, device->total_bytes);
}

static int read_device(void *cuda, void *nvml, int ordinal, bool reads_use,
                       struct probe_device *device)
{
    int handle = 0;
    size_t total_bytes = 0;
    int code = CALL(cuda, "cuDeviceGet", (int *, int), &handle, ordinal);
    if (!code && CALL(cuda, "cuDeviceGetUuid_v2", (struct uuid *, int), &device->uuid, handle))
        code = CALL(cuda, "cuDeviceGetUuid", (struct uuid *, int), &device->uuid, handle);
    if (!code)
        code = CALL(cuda, "cuDeviceTotalMem_v2", (size_t *, int), &total_bytes, handle);
    if (code)
        return code;
    CALL(cuda, "cuDeviceGetName", (char *, int, int), device->name, sizeof device->name - 1,
         handle);
    device->total_bytes = total_bytes;
    if (!reads_use)
        return 0;
    void *card = NULL;
    bool is_listed = !CALL(nvml, "nvmlDeviceGetHandleByUUID", (const char *, void **),
                           uuid_text(&device->uuid).text, &card);
    /* Before we have a context: in a container we could not tell its PID from a neighbour's. */
    if (is_listed)
        read_neighbours(nvml, card, device);
    if (!is_listed || !read_free_from_nvml(nvml, card, device))
        read_free_from_context(cuda, handle, device);
    count_page_cache(cuda, handle, ordinal, device);
    return 0;
}

static int read_devices(struct probe *probe, bool reads_use, struct error *error)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW);
    if (!cuda)
        return error_set(error, "no NVIDIA driver was found (%s)", dlerror());
    int count = 0, code = CALL(cuda, "cuInit", (unsigned), 0);
    if (code)
        return driver_error(cuda, "cuInit", code, error);
    CALL(cuda, "cuDriverGetVersion", (int *), &probe->driver_version);
    if (CALL(cuda, "cuDeviceGetCount", (int *), &count) || count < 1)
        return error_set(error, "the driver shows no device");

    void *nvml = reads_use ? dlopen("libnvidia-ml.so.1", RTLD_NOW) : NULL;
    if (CALL(nvml, "nvmlInit_v2", (void)))
        nvml = NULL;
    for (int i = 0; i < count && i < PROBE_MAX_DEVICES; i++)
        if ((code = read_device(cuda, nvml, i, reads_use, &probe->devices[probe->device_count++])))
            return driver_error(cuda, "reading a device", code, error);
    return 0;
}

static void *load(const char *name, char path[PATH_MAX])
{
    void *library = dlopen(name, RTLD_NOW);
    struct link_map *map;
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0)
        snprintf(path, PATH_MAX, "%s", map->l_name);
    return library;
}

/* The request that must fail is looked up as the CUDA runtime would, if the driver is new enough.
 */
static int exceed(void *cuda)
{
    uint64_t address;
    int (*allocate)(uint64_t *, size_t) = NULL;
    CALL(cuda, "cuGetProcAddress", (const char *, void *, int, uint64_t), "cuMemAlloc", &allocate,
         11030, 0);
    if (!allocate)
        allocate = dlsym(cuda, "cuMemAlloc_v2");
    return allocate ? allocate(&address, PROBE_EXCEEDS_BYTES) : -1;
}

static void allocate_twice(void *cuda, struct probe *probe)
{
    void *context = NULL;
    int device = 0, result = CALL(cuda, "cuInit", (unsigned), 0);
    result = result ?: CALL(cuda, "cuDeviceGet", (int *, int), &device, 0);
    result = result ?: CALL(cuda, "cuDevicePrimaryCtxRetain", (void **, int), &context, device);
    probe->context_result = result ?: CALL(cuda, "cuCtxSetCurrent", (void *), context);
    if (probe->context_result)
        return;

    uint64_t address;
    size_t free_bytes, total_bytes = 0;
    CALL(cuda, "cuMemGetInfo_v2", (size_t *, size_t *), &free_bytes, &total_bytes);
    probe->total_bytes = total_bytes;
    probe->fitting_result =
        CALL(cuda, "cuMemAlloc_v2", (uint64_t *, size_t), &address, PROBE_FITS_BYTES);
    probe->exceeding_result = exceed(cuda);
}

static void *read_libraries(struct probe *probe)
{
    Dl_info owner;
    if (dladdr(dlsym(RTLD_DEFAULT, "dlsym"), &owner) && owner.dli_fname)
        snprintf(probe->first_dlsym, sizeof probe->first_dlsym, "%s", owner.dli_fname);
    load("libunwind.so.8", probe->unwinder);
    void *cuda = load("libcuda.so.1", probe->driver),
         *nvml = load("libnvidia-ml.so.1", probe->nvml);
    if (CALL(nvml, "nvmlInit_v2", (void)) == 0)
        CALL(nvml, "nvmlSystemGetDriverVersion", (char *, unsigned), probe->driver_release,
             sizeof probe->driver_release);
    return cuda;
}

int probe_main(int argc, char **argv)
{
    static struct probe probe = {.fitting_result = -1, .exceeding_result = -1};
    if (argc != 3)
        return EXIT_FAILURE;
    if (*argv[1] == PROBE_DEVICES || *argv[1] == PROBE_NAMES)
        read_devices(&probe, *argv[1] == PROBE_DEVICES, &probe.error);
    else if (*argv[1] == PROBE_GUARD)
        allocate_twice(read_libraries(&probe), &probe);
    else
        read_libraries(&probe);
    return ask_answer(argv[2], &probe, sizeof probe);
}

int probe_start(struct ask *ask, enum probe_task task, char *const *env, struct error *error)
{
    return ask_start(ask, PROBE_COMMAND, (char[]){(char)task, '\0'}, env, error);
}

int probe_finish(struct ask *ask, struct probe *probe, struct error *error)
{
    if (ask_finish(ask, probe, sizeof *probe, error))
        return -1;
    *error = probe->error;
    return *error->message ? -1 : 0;
}

int probe_run(enum probe_task task, char *const *env, struct probe *probe, struct error *error)
{
    struct ask ask;
    return probe_start(&ask, task, env, error) ?: probe_finish(&ask, probe, error);
}
