/* The shim's own declarations of CUDA's types agree with the toolkit's. */
#include "unit.h"

#include "shim/base/cuda_abi.h"

#include <cuda.h>

#define SAME_SIZE(ours, theirs) ck_assert_uint_eq(sizeof(struct ours), sizeof(theirs))
#define SAME_PLACE(ours, our_field, theirs, their_field) \
    ck_assert_uint_eq(offsetof(struct ours, our_field), offsetof(theirs, their_field))

START_TEST(layouts_agree)
{
    SAME_SIZE(uuid, CUuuid);
    SAME_SIZE(cu_allocation_properties, CUmemAllocationProp);
    SAME_PLACE(cu_allocation_properties, location.id, CUmemAllocationProp, location.id);
    SAME_SIZE(cu_pool_properties, CUmemPoolProps);
    SAME_PLACE(cu_pool_properties, location.id, CUmemPoolProps, location.id);
    SAME_SIZE(cu_alloc_node, CUDA_MEM_ALLOC_NODE_PARAMS);
    SAME_PLACE(cu_alloc_node, bytes, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
    SAME_PLACE(cu_instantiation, upload_stream, CUDA_GRAPH_INSTANTIATE_PARAMS, hUploadStream);
    SAME_PLACE(cu_instantiation, result, CUDA_GRAPH_INSTANTIATE_PARAMS, result_out);
    SAME_SIZE(cu_array_2d, CUDA_ARRAY_DESCRIPTOR);
    SAME_PLACE(cu_array_3d, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
    SAME_SIZE(cu_array_requirements, CUDA_ARRAY_MEMORY_REQUIREMENTS);
    SAME_SIZE(cu_array_mapping, CUarrayMapInfo);
    SAME_PLACE(cu_array_mapping, array, CUarrayMapInfo, resource);
    SAME_PLACE(cu_array_mapping, operation, CUarrayMapInfo, memOperationType);
    SAME_PLACE(cu_array_mapping, handle, CUarrayMapInfo, memHandle);
    SAME_PLACE(cu_launch_config, stream, CUlaunchConfig, hStream);
}

static const long values[][2] = {
    {CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY},
    {CU_SHUTTING_DOWN, CUDA_ERROR_DEINITIALIZED},
    {CU_NO_DRIVER, CUDA_ERROR_STUB_LIBRARY},
    {CU_NOT_READY, CUDA_ERROR_NOT_READY},
    {CU_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED},
    {CU_LOOKUP_PER_THREAD, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM},
    {CU_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED},
    {CU_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE},
    {CU_DEVICE_INTEGRATED, CU_DEVICE_ATTRIBUTE_INTEGRATED},
#if CUDA_VERSION >= 12020
    {CU_LOCATION_LAST_ON_HOST, CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT},
#endif
#if CUDA_VERSION >= 13050
    {CU_LOCATION_LOCALITY_DOMAIN, CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN},
#endif
    {CU_ALLOCATION_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED},
#if CUDA_VERSION >= 13000
    {CU_ALLOCATION_MANAGED, CU_MEM_ALLOCATION_TYPE_MANAGED},
#endif
    {CU_POOL_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD},
    {CU_POOL_RESERVED_BYTES, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT},
    {CU_POOL_USED_BYTES, CU_MEMPOOL_ATTR_USED_MEM_CURRENT},
    {CU_GRAPH_RESERVED_BYTES, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT},
    {CU_NODE_CHILD_GRAPH, CU_GRAPH_NODE_TYPE_GRAPH},
    {CU_NODE_ALLOC, CU_GRAPH_NODE_TYPE_MEM_ALLOC},
    {CU_NODE_FREE, CU_GRAPH_NODE_TYPE_MEM_FREE},
    {CU_INSTANTIATE_UPLOAD, CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD},
    {CU_INSTANTIATE_ERROR, CUDA_GRAPH_INSTANTIATE_ERROR},
    {CU_ARRAY_LAYERED, CUDA_ARRAY3D_LAYERED},
    {CU_ARRAY_CUBEMAP, CUDA_ARRAY3D_CUBEMAP},
    {CU_ARRAY_SPARSE, CUDA_ARRAY3D_SPARSE},
    {CU_ARRAY_DEFERRED, CUDA_ARRAY3D_DEFERRED_MAPPING},
    {CU_ARRAY_MAP, CU_MEM_OPERATION_TYPE_MAP},
    {CU_EVENT_NO_TIMING, CU_EVENT_DISABLE_TIMING},
    {CU_SHARE_BY_DESCRIPTOR, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR},
};

START_TEST(values_agree)
{
    ck_assert_int_eq(values[_i][0], values[_i][1]);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, layouts_agree);
    tcase_add_loop_test(tests, values_agree, 0, sizeof values / sizeof *values);
    return "CUDA types";
}
