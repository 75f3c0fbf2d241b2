#include "cli/job/probe.h"

#include "cli/job/call.h"
#include "cli/process/ask.h"
#include "common/host_memory.h"

#include <bsguard.h>
#include <stdlib.h>

enum {
    ATTRIBUTE_INTEGRATED = 18
};

struct answer {
    struct probe probe;
    struct error error;
};

static int driver_error(void *cuda, const char *call, int code, struct error *error)
{
    const char *name = NULL;
    CALL(cuda, "cuGetErrorName", (int, const char **), code, &name);
    return error_set(error, "%s failed with %s (%d)", call, name ? name : "an error", code);
}

static bool read_free_from_nvml(void *nvml, struct probe_device *device)
{
    struct {
        unsigned long long total, free, used;
    } memory;
    void *handle;
    if (CALL(nvml, "nvmlDeviceGetHandleByUUID", (const char *, void **),
             uuid_text(&device->uuid).text, &handle) ||
        CALL(nvml, "nvmlDeviceGetMemoryInfo", (void *, void *), handle, &memory))
        return false;
    device->free_bytes = memory.free < device->total_bytes ? memory.free : device->total_bytes;
    return true;
}

/* A card too full for one more context has nothing free. */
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

static int read_device(void *cuda, void *nvml, int ordinal, struct probe_device *device)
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
    device->free_from_nvml = read_free_from_nvml(nvml, device);
    if (!device->free_from_nvml)
        read_free_from_context(cuda, handle, device);
    count_page_cache(cuda, handle, ordinal, device);
    return 0;
}

static int read_devices(struct probe *probe, struct error *error)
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

    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (CALL(nvml, "nvmlInit_v2", (void)))
        nvml = NULL;
    for (int i = 0; i < count && i < PROBE_MAX_DEVICES; i++)
        if ((code = read_device(cuda, nvml, i, &probe->devices[probe->device_count++])))
            return driver_error(cuda, "reading a device", code, error);
    return 0;
}

int probe_main(int argc, char **argv)
{
    static struct answer answer;
    if (argc != 2)
        return EXIT_FAILURE;
    read_devices(&answer.probe, &answer.error);
    return ask_answer(argv[1], &answer, sizeof answer);
}

int probe_run(char *const *env, struct probe *probe, struct error *error)
{
    struct answer answer;
    if (ask_child(PROBE_COMMAND, NULL, env, &answer, sizeof answer, error))
        return -1;
    *probe = answer.probe;
    *error = answer.error;
    return *error->message ? -1 : 0;
}
