/* The part of NVML's documented interface that is simulated, so that nvml.h is not needed. */
#pragma once

enum nvml_result {
    NVML_SUCCESS = 0,
    NVML_UNINITIALIZED = 1,
    NVML_INVALID_ARGUMENT = 2,
    NVML_NOT_SUPPORTED = 3,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_ARGUMENT_VERSION_MISMATCH = 25,
};

#define NVML_TRY(call)                      \
    do {                                    \
        enum nvml_result failure_ = (call); \
        if (failure_)                       \
            return failure_;                \
    } while (0)

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

#define NVML_MEMORY_V2 (sizeof(struct nvml_memory_v2) | 2U << 24)

struct nvml_process_v1 {
    unsigned pid;
    unsigned long long used_bytes;
};

/* Also what the _v3 calls fill. */
struct nvml_process_v2 {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
};

struct nvml_pci {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

typedef const struct nvml_device *nvml_device_t;

/* Checks that NVML is initialised, and the handle and an output pointer; gives the card. */
__attribute__((visibility("hidden"))) enum nvml_result nvml_check(nvml_device_t device,
                                                                  const void *output, int *card);
