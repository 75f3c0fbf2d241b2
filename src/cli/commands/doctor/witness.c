#include "cli/commands/doctor/witness.h"

#include "cli/job/call.h"
#include "cli/process/ask.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

static char *const task_flags[] = {
    [WITNESS_LOOK] = "--internal-look",
    [WITNESS_ALLOCATE] = "--internal-allocate",
};

int witness_run(char *const *env, enum witness_task task, struct witness *witness,
                struct error *error)
{
    return ask_child("doctor", task_flags[task], env, witness, sizeof *witness, error);
}

bool witness_is_wanted(int argc, char **argv)
{
    return argc == 3 && (strcmp(argv[1], task_flags[WITNESS_LOOK]) == 0 ||
                         strcmp(argv[1], task_flags[WITNESS_ALLOCATE]) == 0);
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
    return allocate ? allocate(&address, WITNESS_EXCEEDS_BYTES) : -1;
}

static void allocate_twice(void *cuda, struct witness *witness)
{
    void *context = NULL;
    int device = 0, result = CALL(cuda, "cuInit", (unsigned), 0);
    result = result ?: CALL(cuda, "cuDeviceGet", (int *, int), &device, 0);
    result = result ?: CALL(cuda, "cuDevicePrimaryCtxRetain", (void **, int), &context, device);
    witness->context_result = result ?: CALL(cuda, "cuCtxSetCurrent", (void *), context);
    if (witness->context_result)
        return;

    uint64_t address;
    size_t free_bytes, total_bytes = 0;
    CALL(cuda, "cuMemGetInfo_v2", (size_t *, size_t *), &free_bytes, &total_bytes);
    witness->total_bytes = total_bytes;
    witness->fitting_result =
        CALL(cuda, "cuMemAlloc_v2", (uint64_t *, size_t), &address, WITNESS_FITS_BYTES);
    witness->exceeding_result = exceed(cuda);
}

int witness_main(char **argv)
{
    static struct witness witness = {.fitting_result = -1, .exceeding_result = -1};
    Dl_info owner;
    if (dladdr(dlsym(RTLD_DEFAULT, "dlsym"), &owner) && owner.dli_fname)
        snprintf(witness.first_dlsym, sizeof witness.first_dlsym, "%s", owner.dli_fname);
    load("libunwind.so.8", witness.unwinder);
    void *cuda = load("libcuda.so.1", witness.driver);
    void *nvml = load("libnvidia-ml.so.1", witness.nvml);
    if (CALL(nvml, "nvmlInit_v2", (void)) == 0)
        CALL(nvml, "nvmlSystemGetDriverVersion", (char *, unsigned), witness.driver_release,
             sizeof witness.driver_release);
    if (strcmp(argv[1], task_flags[WITNESS_ALLOCATE]) == 0)
        allocate_twice(cuda, &witness);
    return ask_answer(argv[2], &witness, sizeof witness);
}
