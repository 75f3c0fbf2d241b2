#include "sim/libs/nvml/nvml.h"

#include "sim/base/settings.h"

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* A handle is this plus the card's index, and is never read through. NVML ignores
 * CUDA_VISIBLE_DEVICES. */
static uintptr_t first_handle = 0x10000;

static _Atomic int users;

/* A forked child must start NVML again, and is told "Uninitialized" until it has: see
 * geopm/geopm#3066 and NVIDIA/cuCascade#138. Its parent's handles stay invalid. */
static void forget_users(void)
{
    users = 0;
    first_handle += SIM_MAX_CARDS;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_users);
}

static enum nvml_result check_output(const void *output)
{
    return users <= 0 ? NVML_UNINITIALIZED : output ? NVML_SUCCESS : NVML_INVALID_ARGUMENT;
}

enum nvml_result nvml_check(nvml_device_t device, const void *output, int *card)
{
    NVML_TRY(check_output(output));
    uintptr_t index = (uintptr_t)device - first_handle;
    *card = (int)index;
    return index < (uintptr_t)settings_get()->card_count ? NVML_SUCCESS : NVML_INVALID_ARGUMENT;
}

static enum nvml_result put_text(char *buffer, unsigned length, const char *text)
{
    NVML_TRY(check_output(buffer));
    if (strlen(text) >= length)
        return NVML_INSUFFICIENT_SIZE;
    memcpy(buffer, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

#define ALIAS(name, target) extern __typeof__(target)(name) __attribute__((alias(#target)))

enum nvml_result nvmlInit_v2(void)
{
    settings_get();
    users++;
    return NVML_SUCCESS;
}
ALIAS(nvmlInit, nvmlInit_v2);

enum nvml_result nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

enum nvml_result nvmlShutdown(void)
{
    int seen = users;
    while (seen > 0 && !atomic_compare_exchange_weak(&users, &seen, seen - 1)) {
    }
    return seen > 0 ? NVML_SUCCESS : NVML_UNINITIALIZED;
}

const char *nvmlErrorString(enum nvml_result result)
{
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_UNINITIALIZED] = "Uninitialized",
        [NVML_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_NOT_SUPPORTED] = "Not Supported",
        [NVML_NOT_FOUND] = "Not Found",
        [NVML_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ARGUMENT_VERSION_MISMATCH] = "Argument Version Mismatch",
    };
    return result < sizeof texts / sizeof *texts && texts[result] ? texts[result] : "Unknown Error";
}

/* The first driver branch of the CUDA release that the simulator was built for. */
#if CUDA_VERSION >= 13000
#define DRIVER_VERSION "580.00"
#else
#define DRIVER_VERSION "525.00"
#endif

enum nvml_result nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    return put_text(version, length, DRIVER_VERSION);
}

enum nvml_result nvmlSystemGetNVMLVersion(char *version, unsigned length)
{
    char text[32];
    snprintf(text, sizeof text, "%d.%s", CUDA_VERSION / 1000, DRIVER_VERSION);
    return put_text(version, length, text);
}

enum nvml_result nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    if (!version)
        return NVML_INVALID_ARGUMENT;
    *version = CUDA_VERSION;
    return NVML_SUCCESS;
}
ALIAS(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2);

enum nvml_result nvmlDeviceGetCount_v2(unsigned *count)
{
    NVML_TRY(check_output(count));
    *count = settings_get()->card_count;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

enum nvml_result nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device_t *device)
{
    NVML_TRY(check_output(device));
    if (index >= (unsigned)settings_get()->card_count)
        return NVML_INVALID_ARGUMENT;
    *device = (nvml_device_t)(first_handle + index);
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

enum nvml_result nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device_t *device)
{
    NVML_TRY(check_output(uuid));
    for (int card = 0; card < settings_get()->card_count; card++) {
        char text[41];
        settings_card_uuid_text(card, text);
        if (!strcmp(text, uuid))
            return nvmlDeviceGetHandleByIndex_v2(card, device);
    }
    return NVML_NOT_FOUND;
}

enum nvml_result nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvml_device_t *device)
{
    NVML_TRY(check_output(bus_id));
    int card = settings_card_at(bus_id);
    return card < 0 ? NVML_NOT_FOUND : nvmlDeviceGetHandleByIndex_v2(card, device);
}
ALIAS(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);

enum nvml_result nvmlDeviceGetIndex(nvml_device_t device, unsigned *index)
{
    int card;
    NVML_TRY(nvml_check(device, index, &card));
    *index = card;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetMinorNumber, nvmlDeviceGetIndex);

enum nvml_result nvmlDeviceGetName(nvml_device_t device, char *name, unsigned length)
{
    int card;
    NVML_TRY(nvml_check(device, name, &card));
    return put_text(name, length, settings_get()->name);
}

enum nvml_result nvmlDeviceGetUUID(nvml_device_t device, char *uuid, unsigned length)
{
    int card;
    char text[41];
    NVML_TRY(nvml_check(device, uuid, &card));
    settings_card_uuid_text(card, text);
    return put_text(uuid, length, text);
}

enum nvml_result nvmlDeviceGetPciInfo_v3(nvml_device_t device, struct nvml_pci *pci)
{
    int card;
    NVML_TRY(nvml_check(device, pci, &card));
    *pci = (struct nvml_pci){.bus = settings_card_bus(card), .device_id = 0x10de};
    snprintf(pci->legacy_bus_id, sizeof pci->legacy_bus_id, "0000:%02X:00.0", pci->bus & 0xff);
    snprintf(pci->bus_id, sizeof pci->bus_id, "0000%s", pci->legacy_bus_id);
    return NVML_SUCCESS;
}

enum nvml_result nvmlDeviceGetCudaComputeCapability(nvml_device_t device, int *major, int *minor)
{
    int card;
    NVML_TRY(nvml_check(device, major ? minor : NULL, &card));
    *major = settings_get()->major;
    *minor = settings_get()->minor;
    return NVML_SUCCESS;
}

/* Modes that are off, or at their default, which is 0 too. */
enum nvml_result nvmlDeviceGetComputeMode(nvml_device_t device, unsigned *mode)
{
    int card;
    NVML_TRY(nvml_check(device, mode, &card));
    *mode = 0;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetPersistenceMode, nvmlDeviceGetComputeMode);
ALIAS(nvmlDeviceGetDisplayActive, nvmlDeviceGetComputeMode);
ALIAS(nvmlDeviceIsMigDeviceHandle, nvmlDeviceGetComputeMode);

/* Sensors and features that the card lacks. NVML's clients expect this answer from real cards, and
 * it says nothing about memory, so it earns no note. */
enum nvml_result nvmlDeviceGetUtilizationRates(void)
{
    return users > 0 ? NVML_NOT_SUPPORTED : NVML_UNINITIALIZED;
}
#define ABSENT(name) ALIAS(nvmlDevice##name, nvmlDeviceGetUtilizationRates)
ABSENT(GetBAR1MemoryInfo);
ABSENT(GetClockInfo);
ABSENT(GetCurrentClocksThrottleReasons);
ABSENT(GetDecoderUtilization);
ABSENT(GetDisplayMode);
ABSENT(GetDriverModel);
ABSENT(GetEncoderUtilization);
ABSENT(GetEnforcedPowerLimit);
ABSENT(GetFanSpeed);
ABSENT(GetFieldValues);
ABSENT(GetGpuFabricInfo);
ABSENT(GetGpuFabricInfoV);
ABSENT(GetMaxClockInfo);
ABSENT(GetMaxMigDeviceCount);
ABSENT(GetMigMode);
ABSENT(GetNvLinkRemoteDeviceType);
ABSENT(GetNvLinkRemotePciInfo_v2);
ABSENT(GetNvLinkState);
ABSENT(GetPcieThroughput);
ABSENT(GetPerformanceState);
ABSENT(GetPowerManagementLimit);
ABSENT(GetPowerUsage);
ABSENT(GetProcessUtilization);
ABSENT(GetSerial);
ABSENT(GetTemperature);
ABSENT(GetTemperatureV);
ABSENT(GetTotalEccErrors);
