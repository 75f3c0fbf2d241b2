/* Starting the driver, and what a device says about itself and its memory. */
#include "sim/api/entry.h"
#include "sim/base/lock.h"
#include "sim/model/context.h"
#include "sim/model/physical.h"

#include <stdio.h>

static void reclaim(CUdevice device)
{
    physical_collect();
    pool_release_idle(device);
}

CUresult sim_cuInit(unsigned Flags)
{
    REQUIRE(!Flags);
    return device_init(reclaim);
}

#define A(name) CU_DEVICE_ATTRIBUTE_##name

/* The same on every card. What is in neither this table nor the switch below is 0: absent. */
static const int fixed[A(MAX)] = {
    [A(MAX_THREADS_PER_BLOCK)] = 1024,
    [A(MAX_BLOCK_DIM_X)] = 1024,
    [A(MAX_BLOCK_DIM_Y)] = 1024,
    [A(MAX_BLOCK_DIM_Z)] = 64,
    [A(MAX_GRID_DIM_X)] = INT_MAX,
    [A(MAX_GRID_DIM_Y)] = 65535,
    [A(MAX_GRID_DIM_Z)] = 65535,
    [A(MAX_SHARED_MEMORY_PER_BLOCK)] = 49152,
    [A(TOTAL_CONSTANT_MEMORY)] = 65536,
    [A(WARP_SIZE)] = 32,
    [A(MAX_PITCH)] = INT_MAX,
    [A(MAX_REGISTERS_PER_BLOCK)] = 65536,
    [A(MAX_REGISTERS_PER_MULTIPROCESSOR)] = 65536,
    [A(CLOCK_RATE)] = 1410000,
    [A(MEMORY_CLOCK_RATE)] = 1215000,
    [A(GLOBAL_MEMORY_BUS_WIDTH)] = 5120,
    [A(TEXTURE_ALIGNMENT)] = 512,
    [A(TEXTURE_PITCH_ALIGNMENT)] = 32,
    [A(SURFACE_ALIGNMENT)] = 512,
    [A(MAXIMUM_TEXTURE1D_WIDTH)] = 131072,
    [A(MAXIMUM_TEXTURE1D_LINEAR_WIDTH)] = 1 << 28,
    [A(MAXIMUM_TEXTURE2D_WIDTH)] = 131072,
    [A(MAXIMUM_TEXTURE2D_HEIGHT)] = 65536,
    [A(MAXIMUM_TEXTURE3D_WIDTH)] = 16384,
    [A(MAXIMUM_TEXTURE3D_HEIGHT)] = 16384,
    [A(MAXIMUM_TEXTURE3D_DEPTH)] = 16384,
    [A(MAXIMUM_TEXTURE2D_LAYERED_WIDTH)] = 32768,
    [A(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT)] = 32768,
    [A(MAXIMUM_TEXTURE2D_LAYERED_LAYERS)] = 2048,
    [A(MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH)] = 32768,
    [A(MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT)] = 32768,
    [A(GPU_OVERLAP)] = 1,
    [A(ASYNC_ENGINE_COUNT)] = 2,
    [A(CAN_MAP_HOST_MEMORY)] = 1,
    [A(CONCURRENT_KERNELS)] = 1,
    [A(UNIFIED_ADDRESSING)] = 1,
    [A(STREAM_PRIORITIES_SUPPORTED)] = 1,
    [A(GLOBAL_L1_CACHE_SUPPORTED)] = 1,
    [A(LOCAL_L1_CACHE_SUPPORTED)] = 1,
    [A(MANAGED_MEMORY)] = 1,
    [A(CONCURRENT_MANAGED_ACCESS)] = 1,
    [A(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)] = 2,
    [A(COMPUTE_PREEMPTION_SUPPORTED)] = 1,
    [A(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)] = 1,
    [A(COOPERATIVE_LAUNCH)] = 1,
    [A(HOST_REGISTER_SUPPORTED)] = 1,
    [A(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)] = 1,
    [A(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)] = 1,
    [A(SPARSE_CUDA_ARRAY_SUPPORTED)] = 1,
    [A(DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED)] = 1,
    [A(MEMORY_POOLS_SUPPORTED)] = 1,
    [A(MEM_SYNC_DOMAIN_COUNT)] = 1,
#if CUDA_VERSION >= 12090
    [A(HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)] = 1,
    [A(HOST_NUMA_MEMORY_POOLS_SUPPORTED)] = 1,
#endif
#if CUDA_VERSION >= 13000
    [A(HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)] = 1,
    [A(HOST_MEMORY_POOLS_SUPPORTED)] = 1,
#endif
};

static int attribute_of(CUdevice_attribute attribute, CUdevice device)
{
    const struct settings *settings = settings_get();
    const struct architecture *architecture = device_architecture();
    switch (attribute) {
    case A(COMPUTE_CAPABILITY_MAJOR):
        return settings->major;
    case A(COMPUTE_CAPABILITY_MINOR):
        return settings->minor;
    case A(MULTIPROCESSOR_COUNT):
        return settings->sm_count;
    case A(PCI_BUS_ID):
        return settings_card_bus(device_card(device));
    case A(MAX_THREADS_PER_MULTIPROCESSOR):
        return architecture->sm_threads;
    case A(MAX_BLOCKS_PER_MULTIPROCESSOR):
        return architecture->sm_blocks;
    case A(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR):
        return architecture->sm_shared_kib * 1024;
    case A(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN):
        return architecture->block_shared_kib * 1024;
    case A(RESERVED_SHARED_MEMORY_PER_BLOCK):
        return settings->major >= 8 ? 1024 : 0;
    case A(L2_CACHE_SIZE):
        return architecture->l2_mib << 20;
    case A(INTEGRATED):
        return settings->unified;
    case A(CLUSTER_LAUNCH):
        return settings->major >= 9;
    default:
        return fixed[attribute];
    }
}

CUresult sim_cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    TRY(device_check(dev));
    REQUIRE(attrib > 0 && attrib < A(MAX));
    return PUT(pi, attribute_of(attrib, dev));
}

CUresult sim_cuDeviceGetCount(int *count)
{
    return PUT(count, device_count());
}

CUresult sim_cuDeviceGet(CUdevice *device, int ordinal)
{
    TRY(device_check(ordinal));
    return PUT(device, ordinal);
}

CUresult sim_cuDeviceGetName(char *name, int len, CUdevice dev)
{
    TRY(device_check(dev));
    REQUIRE(name && len > 0);
    snprintf(name, len, "%s", settings_get()->name);
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    TRY(device_check(dev));
    REQUIRE(uuid);
    settings_card_uuid(device_card(dev), (unsigned char *)uuid->bytes);
    return CUDA_SUCCESS;
}
SAME_AS(cuDeviceGetUuid, cuDeviceGetUuid_v2);

CUresult sim_cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev)
{
    TRY(device_check(dev));
    return PUT(bytes, settings_get()->memory_bytes);
}

CUresult sim_cuDeviceComputeCapability(int *major, int *minor, CUdevice dev)
{
    TRY(device_check(dev));
    TRY(PUT(major, settings_get()->major));
    return PUT(minor, settings_get()->minor);
}

CUresult sim_cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    TRY(device_check(dev));
    REQUIRE(pciBusId && len > 0);
    snprintf(pciBusId, len, "0000:%02X:00.0", settings_card_bus(device_card(dev)));
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId)
{
    REQUIRE(pciBusId);
    return sim_cuDeviceGet(dev, device_of_card(settings_card_at(pciBusId)));
}

CUresult sim_cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    TRY(device_check(dev));
    TRY(device_check(peerDev));
    return PUT(canAccessPeer, dev != peerDev);
}

CUresult sim_cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attrib, CUdevice srcDevice,
                                     CUdevice dstDevice)
{
    if (device_check(srcDevice) || device_check(dstDevice) || srcDevice == dstDevice)
        return CUDA_ERROR_INVALID_DEVICE;
    return PUT(value, attrib == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED);
}

CUresult sim_cuMemGetInfo_v2(size_t *free, size_t *total)
{
    physical_collect();
    uint64_t free_bytes = device_free_bytes(context_current()->device);
    if (free)
        *free = free_bytes;
    if (total)
        *total = settings_get()->memory_bytes;
    return CUDA_SUCCESS;
}

/* The 32-bit interface of CUDA 2, whose sizes saturate. */
CUresult sim_cuDeviceTotalMem(unsigned *bytes, CUdevice dev)
{
    size_t wide_bytes;
    TRY(sim_cuDeviceTotalMem_v2(&wide_bytes, dev));
    return PUT(bytes, smaller(wide_bytes, UINT_MAX));
}

CUresult sim_cuMemGetInfo(unsigned *free, unsigned *total)
{
    size_t free_bytes, total_bytes;
    TRY(sim_cuMemGetInfo_v2(&free_bytes, &total_bytes));
    TRY(PUT(free, smaller(free_bytes, UINT_MAX)));
    return PUT(total, smaller(total_bytes, UINT_MAX));
}

/* The simulator's own counts, for tests. Before cuInit there are no ordinals, so they are 0. */
static uint64_t tally(enum tally what, CUdevice device)
{
    uint64_t bytes = 0;
    lock_take();
    if (device_is_ready() && !device_check(device)) {
        physical_collect();
        bytes = device_tally(device, what);
    }
    lock_drop();
    return bytes;
}

EXPORT uint64_t bssim_held_bytes(int ordinal)
{
    return tally(TALLY_OWN, ordinal);
}

EXPORT uint64_t bssim_card_held_bytes(int ordinal)
{
    return tally(TALLY_CARD, ordinal);
}

EXPORT uint64_t bssim_card_peak_bytes(int ordinal)
{
    return tally(TALLY_PEAK, ordinal);
}

/* How the simulated NVML sees this process's memory when there is no BSSIM_DIR. */
EXPORT struct vram *bssim_board(void)
{
    return device_vram();
}
