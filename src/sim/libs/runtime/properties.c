#include "sim/libs/runtime/properties.h"

#include "sim/libs/generation.h"
#include "sim/libs/runtime/status.h"

#include <string.h>

enum {
    BYTES_IN_12 = 1032,
    BYTES_IN_13 = 1008,
};
_Static_assert(sizeof(struct cudaDeviceProp) == (CUDA_VERSION < 13000 ? BYTES_IN_12 : BYTES_IN_13),
               "cudaDeviceProp has changed");

/* The two layouts agree up to totalGlobalMem. What follows it is listed here, in order. */
static const struct field {
    CUdevice_attribute attribute; /* 0 leaves the field zero */
    unsigned char bytes;
    bool only_in_12;
} fields[] = {
#define FIELD(attribute, bytes, only_in_12) \
    {                                       \
        attribute, bytes, only_in_12        \
    }
#define INT(name) FIELD(CU_DEVICE_ATTRIBUTE_##name, sizeof(int), false)
#define SIZE(name) FIELD(CU_DEVICE_ATTRIBUTE_##name, sizeof(size_t), false)
#define INT_12(name) FIELD(CU_DEVICE_ATTRIBUTE_##name, sizeof(int), true)
#define ZEROS(ints, only_in_12) FIELD(0, (ints) * sizeof(int), only_in_12)
    SIZE(MAX_SHARED_MEMORY_PER_BLOCK),
    INT(MAX_REGISTERS_PER_BLOCK),
    INT(WARP_SIZE),
    SIZE(MAX_PITCH),
    INT(MAX_THREADS_PER_BLOCK),
    INT(MAX_BLOCK_DIM_X),
    INT(MAX_BLOCK_DIM_Y),
    INT(MAX_BLOCK_DIM_Z),
    INT(MAX_GRID_DIM_X),
    INT(MAX_GRID_DIM_Y),
    INT(MAX_GRID_DIM_Z),
    INT_12(CLOCK_RATE),
    SIZE(TOTAL_CONSTANT_MEMORY),
    INT(COMPUTE_CAPABILITY_MAJOR),
    INT(COMPUTE_CAPABILITY_MINOR),
    SIZE(TEXTURE_ALIGNMENT),
    SIZE(TEXTURE_PITCH_ALIGNMENT),
    INT_12(GPU_OVERLAP),
    INT(MULTIPROCESSOR_COUNT),
    INT_12(KERNEL_EXEC_TIMEOUT),
    INT(INTEGRATED),
    INT(CAN_MAP_HOST_MEMORY),
    INT_12(COMPUTE_MODE),
    ZEROS(1, true),
    ZEROS(39, false), /* texture and surface limits */
    SIZE(SURFACE_ALIGNMENT),
    INT(CONCURRENT_KERNELS),
    INT(ECC_ENABLED),
    INT(PCI_BUS_ID),
    INT(PCI_DEVICE_ID),
    INT(PCI_DOMAIN_ID),
    INT(TCC_DRIVER),
    INT(ASYNC_ENGINE_COUNT),
    INT(UNIFIED_ADDRESSING),
    INT_12(MEMORY_CLOCK_RATE),
    INT(GLOBAL_MEMORY_BUS_WIDTH),
    INT(L2_CACHE_SIZE),
    INT(MAX_PERSISTING_L2_CACHE_SIZE),
    INT(MAX_THREADS_PER_MULTIPROCESSOR),
    INT(STREAM_PRIORITIES_SUPPORTED),
    INT(GLOBAL_L1_CACHE_SUPPORTED),
    INT(LOCAL_L1_CACHE_SUPPORTED),
    SIZE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    INT(MAX_REGISTERS_PER_MULTIPROCESSOR),
    INT(MANAGED_MEMORY),
    INT(MULTI_GPU_BOARD),
    INT(MULTI_GPU_BOARD_GROUP_ID),
    INT(HOST_NATIVE_ATOMIC_SUPPORTED),
    INT_12(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
    INT(PAGEABLE_MEMORY_ACCESS),
    INT(CONCURRENT_MANAGED_ACCESS),
    INT(COMPUTE_PREEMPTION_SUPPORTED),
    INT(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    INT(COOPERATIVE_LAUNCH),
    INT_12(COOPERATIVE_MULTI_DEVICE_LAUNCH),
    SIZE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    INT(PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES),
    INT(DIRECT_MANAGED_MEM_ACCESS_FROM_HOST),
    INT(MAX_BLOCKS_PER_MULTIPROCESSOR),
    INT(MAX_ACCESS_POLICY_WINDOW_SIZE),
    SIZE(RESERVED_SHARED_MEMORY_PER_BLOCK),
    INT(HOST_REGISTER_SUPPORTED),
    INT(SPARSE_CUDA_ARRAY_SUPPORTED),
    INT(READ_ONLY_HOST_REGISTER_SUPPORTED),
    INT(TIMELINE_SEMAPHORE_INTEROP_SUPPORTED),
    INT(MEMORY_POOLS_SUPPORTED),
    INT(GPU_DIRECT_RDMA_SUPPORTED),
    INT(GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS),
    INT(GPU_DIRECT_RDMA_WRITES_ORDERING),
    INT(MEMPOOL_SUPPORTED_HANDLE_TYPES),
    INT(DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED),
    INT(IPC_EVENT_SUPPORTED),
    INT(CLUSTER_LAUNCH),
    INT(UNIFIED_FUNCTION_POINTERS),
};

static CUresult fill(struct cudaDeviceProp *head, int device)
{
    memset(head, 0, library_cuda_major == 12 ? BYTES_IN_12 : BYTES_IN_13);
    CUresult result;
    if ((result = driver.DeviceGetName(head->name, sizeof head->name, device)) ||
        (result = driver.DeviceGetUuid(&head->uuid, device)) ||
        (result = driver.DeviceTotalMem(&head->totalGlobalMem, device)))
        return result;

    size_t offset = offsetof(struct cudaDeviceProp, sharedMemPerBlock);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const struct field *field = &fields[i];
        if (field->only_in_12 && library_cuda_major != 12)
            continue;
        int value = 0;
        if (field->attribute &&
            (result = driver.DeviceGetAttribute(&value, field->attribute, device)))
            return result;
        if (field->bytes == sizeof(size_t)) {
            offset += offset % sizeof(size_t);
            *(size_t *)((char *)head + offset) = (size_t)value;
        } else {
            *(int *)((char *)head + offset) = value;
        }
        offset += field->bytes;
    }
    return CUDA_SUCCESS;
}

cudaError_t properties_fill(void *properties, int device)
{
    return WITH_DRIVER(properties ? fill(properties, device) : CUDA_ERROR_INVALID_VALUE);
}
