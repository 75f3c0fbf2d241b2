/* Every CUDA and NVML function that the shim hooks or calls, listed once. */
#pragma once

/* A hook: exported symbol, the base name and first version by which cuGetProcAddress knows it,
 * which default stream it has, parameters, arguments. hook_SYMBOL does its work.
 *
 * The variants before 3020 take 32-bit addresses and cannot work in a 64-bit context, so they are
 * left to the driver. */
#define FREQUENT_HOOKS(X)                                                         \
    X(cuMemAlloc_v2, cuMemAlloc, 3020, ANY, (cu_address * address, size_t bytes), \
      (address, bytes))                                                           \
    X(cuMemFree_v2, cuMemFree, 3020, ANY, (cu_address address), (address))

#define MEMORY_HOOKS(X)                                                                            \
    X(cuInit, cuInit, 2000, ANY, (unsigned flags), (flags))                                        \
    X(cuMemGetInfo_v2, cuMemGetInfo, 3020, ANY, (size_t * free_bytes, size_t * total_bytes),       \
      (free_bytes, total_bytes))                                                                   \
    X(cuDeviceTotalMem_v2, cuDeviceTotalMem, 3020, ANY, (size_t * total_bytes, cu_device device),  \
      (total_bytes, device))                                                                       \
    X(cuMemAllocPitch_v2, cuMemAllocPitch, 3020, ANY,                                              \
      (cu_address * address, size_t * pitch, size_t width, size_t height, unsigned element_bytes), \
      (address, pitch, width, height, element_bytes))                                              \
    X(cuMemAllocManaged, cuMemAllocManaged, 6000, ANY,                                             \
      (cu_address * address, size_t bytes, unsigned flags), (address, bytes, flags))               \
    X(cuMemFreeAsync, cuMemFreeAsync, 11020, LEGACY, (cu_address address, cu_handle stream),       \
      (address, stream))                                                                           \
    X(cuMemFreeAsync_ptsz, cuMemFreeAsync, 11020, PER_THREAD,                                      \
      (cu_address address, cu_handle stream), (address, stream))                                   \
    X(cuMemPoolCreate, cuMemPoolCreate, 11020, ANY,                                                \
      (cu_handle * pool, const struct cu_pool_properties *properties), (pool, properties))         \
    X(cuMemGetDefaultMemPool, cuMemGetDefaultMemPool, 13000, ANY,                                  \
      (cu_handle * pool, struct cu_location * location, int type), (pool, location, type))         \
    X(cuMemGetMemPool, cuMemGetMemPool, 13000, ANY,                                                \
      (cu_handle * pool, struct cu_location * location, int type), (pool, location, type))         \
    X(cuMemPoolTrimTo, cuMemPoolTrimTo, 11020, ANY, (cu_handle pool, size_t keep_bytes),           \
      (pool, keep_bytes))                                                                          \
    X(cuMemPoolDestroy, cuMemPoolDestroy, 11020, ANY, (cu_handle pool), (pool))                    \
    X(cuMemCreate, cuMemCreate, 10020, ANY,                                                        \
      (cu_address * handle, size_t bytes, const struct cu_allocation_properties *properties,       \
       unsigned long long flags),                                                                  \
      (handle, bytes, properties, flags))                                                          \
    X(cuMemMap, cuMemMap, 10020, ANY,                                                              \
      (cu_address address, size_t bytes, size_t offset, cu_address handle,                         \
       unsigned long long flags),                                                                  \
      (address, bytes, offset, handle, flags))                                                     \
    X(cuMemUnmap, cuMemUnmap, 10020, ANY, (cu_address address, size_t bytes), (address, bytes))    \
    X(cuMemExportToShareableHandle, cuMemExportToShareableHandle, 10020, ANY,                      \
      (void *shareable, cu_address handle, int type, unsigned long long flags),                    \
      (shareable, handle, type, flags))                                                            \
    X(cuMemImportFromShareableHandle, cuMemImportFromShareableHandle, 10020, ANY,                  \
      (cu_address * handle, void *shareable, int type), (handle, shareable, type))                 \
    X(cuMemMapArrayAsync, cuMemMapArrayAsync, 11010, LEGACY,                                       \
      (struct cu_array_mapping * mappings, unsigned count, cu_handle stream),                      \
      (mappings, count, stream))                                                                   \
    X(cuMemMapArrayAsync_ptsz, cuMemMapArrayAsync, 11010, PER_THREAD,                              \
      (struct cu_array_mapping * mappings, unsigned count, cu_handle stream),                      \
      (mappings, count, stream))                                                                   \
    X(cuArrayCreate_v2, cuArrayCreate, 3020, ANY,                                                  \
      (cu_handle * array, const struct cu_array_2d *shape), (array, shape))                        \
    X(cuArray3DCreate_v2, cuArray3DCreate, 3020, ANY,                                              \
      (cu_handle * array, const struct cu_array_3d *shape), (array, shape))                        \
    X(cuMipmappedArrayCreate, cuMipmappedArrayCreate, 5000, ANY,                                   \
      (cu_handle * array, const struct cu_array_3d *shape, unsigned levels),                       \
      (array, shape, levels))                                                                      \
    X(cuArrayDestroy, cuArrayDestroy, 2000, ANY, (cu_handle array), (array))                       \
    X(cuMipmappedArrayDestroy, cuMipmappedArrayDestroy, 5000, ANY, (cu_handle array), (array))     \
    X(cuGraphInstantiateWithParams, cuGraphInstantiateWithParams, 12000, LEGACY,                   \
      (cu_handle * exec, cu_handle graph, struct cu_instantiation * options),                      \
      (exec, graph, options))                                                                      \
    X(cuGraphInstantiateWithParams_ptsz, cuGraphInstantiateWithParams, 12000, PER_THREAD,          \
      (cu_handle * exec, cu_handle graph, struct cu_instantiation * options),                      \
      (exec, graph, options))                                                                      \
    X(cuGraphUpload, cuGraphUpload, 11010, LEGACY, (cu_handle exec, cu_handle stream),             \
      (exec, stream))                                                                              \
    X(cuGraphUpload_ptsz, cuGraphUpload, 11010, PER_THREAD, (cu_handle exec, cu_handle stream),    \
      (exec, stream))                                                                              \
    X(cuGraphLaunch, cuGraphLaunch, 10000, LEGACY, (cu_handle exec, cu_handle stream),             \
      (exec, stream))                                                                              \
    X(cuGraphLaunch_ptsz, cuGraphLaunch, 10000, PER_THREAD, (cu_handle exec, cu_handle stream),    \
      (exec, stream))                                                                              \
    X(cuGraphExecDestroy, cuGraphExecDestroy, 10000, ANY, (cu_handle exec), (exec))                \
    X(cuDeviceGraphMemTrim, cuDeviceGraphMemTrim, 11040, ANY, (cu_device device), (device))

#define REFERENCE_HOOKS(X)                                                  \
    X(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000, ANY, \
      (cu_address * handle, void *address), (handle, address))              \
    X(cuMemRelease, cuMemRelease, 10020, ANY, (cu_address handle), (handle))

/* In each list from here to LAUNCH_HOOKS, one macro defines all the hooks. */
#define WAIT_HOOKS(X)                                                                       \
    X(cuStreamSynchronize, cuStreamSynchronize, 2000, LEGACY, (cu_handle stream), (stream)) \
    X(cuStreamSynchronize_ptsz, cuStreamSynchronize, 7000, PER_THREAD, (cu_handle stream),  \
      (stream))                                                                             \
    X(cuEventSynchronize, cuEventSynchronize, 2000, ANY, (cu_handle event), (event))        \
    X(cuCtxSynchronize, cuCtxSynchronize, 2000, ANY, (void), ())                            \
    X(cuCtxSynchronize_v2, cuCtxSynchronize, 13000, ANY, (cu_handle context), (context))

#define NEW_GRAPH_HOOKS(X)                                                                      \
    X(cuGraphInstantiate, cuGraphInstantiate, 10000, ANY,                                       \
      (cu_handle * exec, cu_handle graph, cu_handle * failed_node, char *log, size_t log_size), \
      (exec, graph, failed_node, log, log_size))                                                \
    X(cuGraphInstantiate_v2, cuGraphInstantiate, 11000, ANY,                                    \
      (cu_handle * exec, cu_handle graph, cu_handle * failed_node, char *log, size_t log_size), \
      (exec, graph, failed_node, log, log_size))                                                \
    X(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040, ANY,                     \
      (cu_handle * exec, cu_handle graph, unsigned long long flags), (exec, graph, flags))

#define NEW_CONTEXT_HOOKS(X)                                                              \
    X(cuCtxCreate_v2, cuCtxCreate, 3020, ANY,                                             \
      (cu_handle * context, unsigned flags, cu_device device), (context, flags, device))  \
    X(cuCtxCreate_v3, cuCtxCreate, 11040, ANY,                                            \
      (cu_handle * context, void *affinity, int count, unsigned flags, cu_device device), \
      (context, affinity, count, flags, device))                                          \
    X(cuCtxCreate_v4, cuCtxCreate, 12050, ANY,                                            \
      (cu_handle * context, void *options, unsigned flags, cu_device device),             \
      (context, options, flags, device))                                                  \
    X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000, ANY,                      \
      (cu_handle * context, cu_device device), (context, device))                         \
    X(cuGreenCtxCreate, cuGreenCtxCreate, 12040, ANY,                                     \
      (cu_handle * context, cu_handle resources, cu_device device, unsigned flags),       \
      (context, resources, device, flags))

#define PRIMARY_END_HOOKS(X)                                                                     \
    X(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, 7000, ANY, (cu_device device),       \
      (device))                                                                                  \
    X(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease, 11000, ANY, (cu_device device),   \
      (device))                                                                                  \
    X(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, 7000, ANY, (cu_device device), (device)) \
    X(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset, 11000, ANY, (cu_device device), (device))

#define CONTEXT_END_HOOKS(X)                                                    \
    X(cuCtxDestroy, cuCtxDestroy, 2000, ANY, (cu_handle context), (context))    \
    X(cuCtxDestroy_v2, cuCtxDestroy, 4000, ANY, (cu_handle context), (context)) \
    X(cuGreenCtxDestroy, cuGreenCtxDestroy, 12040, ANY, (cu_handle context), (context))

#define POOL_HOOKS(X)                                                                   \
    X(cuMemAllocAsync, cuMemAllocAsync, 11020, LEGACY,                                  \
      (cu_address * address, size_t bytes, cu_handle stream), (address, bytes, stream)) \
    X(cuMemAllocAsync_ptsz, cuMemAllocAsync, 11020, PER_THREAD,                         \
      (cu_address * address, size_t bytes, cu_handle stream), (address, bytes, stream)) \
    X(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync, 11020, LEGACY,                  \
      (cu_address * address, size_t bytes, cu_handle pool, cu_handle stream),           \
      (address, bytes, pool, stream))                                                   \
    X(cuMemAllocFromPoolAsync_ptsz, cuMemAllocFromPoolAsync, 11020, PER_THREAD,         \
      (cu_address * address, size_t bytes, cu_handle pool, cu_handle stream),           \
      (address, bytes, pool, stream))

#define MODULE_HOOKS(X)                                                                       \
    X(cuCtxSetLimit, cuCtxSetLimit, 3010, ANY, (int limit, size_t value), (limit, value))     \
    X(cuModuleLoad, cuModuleLoad, 2000, ANY, (cu_handle * module, const char *path),          \
      (module, path))                                                                         \
    X(cuModuleLoadData, cuModuleLoadData, 2000, ANY, (cu_handle * module, const void *image), \
      (module, image))                                                                        \
    X(cuModuleLoadDataEx, cuModuleLoadDataEx, 2010, ANY,                                      \
      (cu_handle * module, const void *image, unsigned count, void *options, void **values),  \
      (module, image, count, options, values))                                                \
    X(cuModuleLoadFatBinary, cuModuleLoadFatBinary, 2000, ANY,                                \
      (cu_handle * module, const void *image), (module, image))                               \
    X(cuModuleUnload, cuModuleUnload, 2000, ANY, (cu_handle module), (module))                \
    X(cuLibraryLoadData, cuLibraryLoadData, 12000, ANY,                                       \
      (cu_handle * library, const void *image, void *jit_options, void **jit_values,          \
       unsigned jit_count, void *options, void **values, unsigned count),                     \
      (library, image, jit_options, jit_values, jit_count, options, values, count))           \
    X(cuLibraryLoadFromFile, cuLibraryLoadFromFile, 12000, ANY,                               \
      (cu_handle * library, const char *path, void *jit_options, void **jit_values,           \
       unsigned jit_count, void *options, void **values, unsigned count),                     \
      (library, path, jit_options, jit_values, jit_count, options, values, count))            \
    X(cuLibraryUnload, cuLibraryUnload, 12000, ANY, (cu_handle library), (library))           \
    X(cuFuncLoad, cuFuncLoad, 12040, ANY, (cu_handle kernel), (kernel))

/* Handed out by dlsym and cuGetProcAddress only while a trial watches launches. */
#define LAUNCH_HOOKS(X)                                                                          \
    X(cuLaunchKernel, cuLaunchKernel, 4000, LEGACY,                                              \
      (cu_handle kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,        \
       unsigned bz, unsigned shared_bytes, cu_handle stream, void **arguments, void **extra),    \
      (kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments, extra))                  \
    X(cuLaunchKernel_ptsz, cuLaunchKernel, 7000, PER_THREAD,                                     \
      (cu_handle kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,        \
       unsigned bz, unsigned shared_bytes, cu_handle stream, void **arguments, void **extra),    \
      (kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments, extra))                  \
    X(cuLaunchKernelEx, cuLaunchKernelEx, 11060, LEGACY,                                         \
      (const struct cu_launch_config *config, cu_handle kernel, void **arguments, void **extra), \
      (config, kernel, arguments, extra))                                                        \
    X(cuLaunchKernelEx_ptsz, cuLaunchKernelEx, 11060, PER_THREAD,                                \
      (const struct cu_launch_config *config, cu_handle kernel, void **arguments, void **extra), \
      (config, kernel, arguments, extra))                                                        \
    X(cuLaunchCooperativeKernel, cuLaunchCooperativeKernel, 9000, LEGACY,                        \
      (cu_handle kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,        \
       unsigned bz, unsigned shared_bytes, cu_handle stream, void **arguments),                  \
      (kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments))                         \
    X(cuLaunchCooperativeKernel_ptsz, cuLaunchCooperativeKernel, 9000, PER_THREAD,               \
      (cu_handle kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,        \
       unsigned bz, unsigned shared_bytes, cu_handle stream, void **arguments),                  \
      (kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments))

#define LOOKUP_HOOKS(X)                                                              \
    X(cuGetProcAddress, cuGetProcAddress, 11030, ANY,                                \
      (const char *name, void **function, int version, uint64_t flags),              \
      (name, function, version, flags))                                              \
    X(cuGetProcAddress_v2, cuGetProcAddress, 12000, ANY,                             \
      (const char *name, void **function, int version, uint64_t flags, int *status), \
      (name, function, version, flags, status))

#define NVML_HOOKS(X)                                                \
    X(nvmlDeviceGetMemoryInfo, nvmlDeviceGetMemoryInfo, 0, ANY,      \
      (cu_handle card, struct nvml_memory * memory), (card, memory)) \
    X(nvmlDeviceGetMemoryInfo_v2, nvmlDeviceGetMemoryInfo, 0, ANY,   \
      (cu_handle card, struct nvml_memory_v2 * memory), (card, memory))

/* Called, not hooked: symbol, parameters. Any of them may be missing. */
#define DRIVER_CALLS(X)                                                             \
    X(cuDeviceGetCount, (int *count))                                               \
    X(cuDeviceGetAttribute, (int *value, int attribute, cu_device device))          \
    X(cuDeviceGetUuid, (struct uuid * uuid, cu_device device))                      \
    X(cuDeviceGetUuid_v2, (struct uuid * uuid, cu_device device))                   \
    X(cuDevicePrimaryCtxGetState, (cu_device device, unsigned *flags, int *active)) \
    X(cuCtxGetCurrent, (cu_handle * context))                                       \
    X(cuCtxGetDevice, (cu_device * device))                                         \
    X(cuCtxPushCurrent_v2, (cu_handle context))                                     \
    X(cuCtxPopCurrent_v2, (cu_handle * context))                                    \
    X(cuCtxFromGreenCtx, (cu_handle * context, cu_handle green))                    \
    X(cuStreamGetCtx, (cu_handle stream, cu_handle * context))                      \
    X(cuStreamQuery, (cu_handle stream))                                            \
    X(cuStreamIsCapturing, (cu_handle stream, int *status))                         \
    X(cuThreadExchangeStreamCaptureMode, (int *mode))                               \
    X(cuDeviceGetMemPool, (cu_handle * pool, cu_device device))                     \
    X(cuDeviceGetDefaultMemPool, (cu_handle * pool, cu_device device))              \
    X(cuMemPoolSetAttribute, (cu_handle pool, int attribute, void *value))          \
    X(cuMemPoolGetAttribute, (cu_handle pool, int attribute, void *value))          \
    X(cuArrayGetMemoryRequirements,                                                 \
      (struct cu_array_requirements * needs, cu_handle array, cu_device device))    \
    X(cuMipmappedArrayGetMemoryRequirements,                                        \
      (struct cu_array_requirements * needs, cu_handle array, cu_device device))    \
    X(cuDeviceGetGraphMemAttribute, (cu_device device, int attribute, void *value)) \
    X(cuGraphGetNodes, (cu_handle graph, cu_handle * nodes, size_t * count))        \
    X(cuGraphNodeGetType, (cu_handle node, int *type))                              \
    X(cuGraphChildGraphNodeGetGraph, (cu_handle node, cu_handle * graph))           \
    X(cuGraphMemAllocNodeGetParams, (cu_handle node, struct cu_alloc_node * alloc)) \
    X(cuGraphMemFreeNodeGetParams, (cu_handle node, cu_address * address))          \
    X(cuEventCreate, (cu_handle * event, unsigned flags))                           \
    X(cuEventRecord, (cu_handle event, cu_handle stream))                           \
    X(cuEventQuery, (cu_handle event))                                              \
    X(cuEventElapsedTime, (float *ms, cu_handle start, cu_handle end))              \
    X(cuEventDestroy_v2, (cu_handle event))

#define NVML_CALLS(X)                                                 \
    X(nvmlInit_v2, (void))                                            \
    X(nvmlDeviceGetHandleByUUID, (const char *uuid, cu_handle *card)) \
    X(nvmlDeviceGetUUID, (cu_handle card, char *uuid, unsigned size)) \
    X(nvmlDeviceGetIndex, (cu_handle card, unsigned *index))          \
    X(nvmlDeviceGetComputeRunningProcesses_v2,                        \
      (cu_handle card, unsigned *count, struct neighbour *processes)) \
    X(nvmlDeviceGetComputeRunningProcesses_v3,                        \
      (cu_handle card, unsigned *count, struct neighbour *processes))

#define CONTEXT_HOOKS(X) NEW_CONTEXT_HOOKS(X) PRIMARY_END_HOOKS(X) CONTEXT_END_HOOKS(X)
#define ORDINARY_HOOKS(X) \
    MEMORY_HOOKS(X) POOL_HOOKS(X) WAIT_HOOKS(X) NEW_GRAPH_HOOKS(X) CONTEXT_HOOKS(X) MODULE_HOOKS(X)
#define CUDA_HOOKS(X) \
    FREQUENT_HOOKS(X) REFERENCE_HOOKS(X) ORDINARY_HOOKS(X) LAUNCH_HOOKS(X) LOOKUP_HOOKS(X)
#define ALL_HOOKS(X) CUDA_HOOKS(X) NVML_HOOKS(X)

/* The runtime's symbol versions, under which cudaMalloc and cudaFree are exported. */
#define RUNTIME_VERSIONS(X) \
    X(11, "libcudart.so.11.0") X(12, "libcudart.so.12") X(13, "libcudart.so.13")

/* The newest toolkit whose variants are all in the lists above. */
#define NEWEST_KNOWN_CUDA 13000
