/* The few CUDA and NVML types that the shim touches, so that it builds with no toolkit.
 * A unit test holds these layouts and values equal to the toolkit's. */
#pragma once

#include "common/neighbours.h"
#include "common/uuid.h"

typedef int cu_result;
typedef int cu_device;
typedef unsigned long long cu_address; /* also a handle of physical memory */
typedef void *cu_handle;               /* a context, stream, event, pool, array, graph or kernel */

enum {
    CU_OK = 0,
    CU_OUT_OF_MEMORY = 2, /* also the runtime's cudaErrorMemoryAllocation */
    CU_SHUTTING_DOWN = 4,
    CU_NO_DRIVER = 34, /* CUDA_ERROR_STUB_LIBRARY */
    CU_NOT_READY = 600,
    CU_NOT_SUPPORTED = 801,
    NVML_OK = 0,
    NVML_NO_LIBRARY = 12,
};

enum {
    CU_LOOKUP_PER_THREAD = 2,
    CU_CAPTURE_RELAXED = 2,
    CU_DEVICE_INTEGRATED = 18,
    CU_LOCATION_DEVICE = 1,
    CU_LOCATION_LAST_ON_HOST = 4,
    CU_LOCATION_LOCALITY_DOMAIN = 6, /* CUDA 13.5; the id's first byte is the device */
    CU_ALLOCATION_PINNED = 1,
    CU_ALLOCATION_MANAGED = 2,
    CU_POOL_RELEASE_THRESHOLD = 4,
    CU_POOL_RESERVED_BYTES = 5,
    CU_POOL_USED_BYTES = 7,
    CU_GRAPH_RESERVED_BYTES = 2,
    CU_NODE_CHILD_GRAPH = 4,
    CU_NODE_ALLOC = 10,
    CU_NODE_FREE = 11,
    CU_INSTANTIATE_UPLOAD = 2,
    CU_INSTANTIATE_ERROR = 1,
    CU_ARRAY_LAYERED = 0x01,
    CU_ARRAY_CUBEMAP = 0x04,
    CU_ARRAY_SPARSE = 0x40,
    CU_ARRAY_DEFERRED = 0x80,
    CU_ARRAY_MAP = 1,
    CU_EVENT_NO_TIMING = 2,
    CU_SHARE_BY_DESCRIPTOR = 1,
};

#define CU_PER_THREAD_STREAM ((cu_handle)2)

struct cu_location {
    int type, id;
};

struct cu_allocation_properties {
    int type, handle_types;
    struct cu_location location;
    void *windows_only;
    uint64_t flags;
};

struct cu_pool_properties {
    int type, handle_types;
    struct cu_location location;
    void *windows_only;
    unsigned char rest[64];
};

struct cu_alloc_node {
    struct cu_pool_properties pool;
    const void *access;
    size_t access_count, bytes;
    cu_address address;
};

struct cu_instantiation {
    uint64_t flags;
    cu_handle upload_stream, failed_node;
    int result;
};

struct cu_array_2d {
    size_t width, height;
    int format;
    unsigned channels;
};

struct cu_array_3d {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
};

struct cu_array_requirements {
    size_t bytes, alignment;
    unsigned reserved[4];
};

struct cu_array_mapping {
    int resource_type;
    cu_handle array;
    uint64_t subresource[5];
    int operation, handle_type;
    cu_address handle;
    uint64_t rest[3];
};

struct cu_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    cu_handle stream;
    void *attributes;
    unsigned attribute_count;
};

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};
