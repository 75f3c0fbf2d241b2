/* The driver as the simulated runtime and libraries reach it: looked up, never linked. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

/* Each function without its "cu", and the version that fixes its signature. */
#define DRIVER_FUNCTIONS(X)                                     \
    X(GetProcAddress, 12000)                                    \
    X(Init, 2000)                                               \
    X(DriverGetVersion, 2020)                                   \
    X(DeviceGet, 2000)                                          \
    X(DeviceGetCount, 2000)                                     \
    X(DeviceGetName, 2000)                                      \
    X(DeviceGetUuid, 11040)                                     \
    X(DeviceTotalMem, 3020)                                     \
    X(DeviceGetAttribute, 2000)                                 \
    X(DeviceGetPCIBusId, 4010)                                  \
    X(DeviceCanAccessPeer, 4000)                                \
    X(DevicePrimaryCtxRetain, 7000)                             \
    X(DevicePrimaryCtxRelease, 7000)                            \
    X(DevicePrimaryCtxReset, 7000)                              \
    X(DevicePrimaryCtxSetFlags, 7000)                           \
    X(CtxGetCurrent, 4000)                                      \
    X(CtxSetCurrent, 4000)                                      \
    X(CtxGetDevice, 2000)                                       \
    X(CtxSynchronize, 2000)                                     \
    X(CtxGetLimit, 3010)                                        \
    X(CtxSetLimit, 3010)                                        \
    X(CtxEnablePeerAccess, 4000)                                \
    X(CtxGetStreamPriorityRange, 5050)                          \
    X(MemGetInfo, 3020)                                         \
    X(MemAlloc, 3020)                                           \
    X(MemAllocPitch, 3020)                                      \
    X(MemAllocManaged, 6000)                                    \
    X(MemFree, 3020)                                            \
    X(MemHostAlloc, 2020)                                       \
    X(MemFreeHost, 2000)                                        \
    X(MemHostRegister, 6050)                                    \
    X(MemHostUnregister, 4000)                                  \
    X(MemHostGetDevicePointer, 3020)                            \
    X(PointerGetAttributes, 7000)                               \
    X(IpcGetMemHandle, 4010)                                    \
    X(IpcOpenMemHandle, 11000)                                  \
    X(IpcCloseMemHandle, 4010)                                  \
    X(MemAllocAsync, 11020)                                     \
    X(MemAllocFromPoolAsync, 11020)                             \
    X(MemFreeAsync, 11020)                                      \
    X(MemPoolCreate, 11020)                                     \
    X(MemPoolDestroy, 11020)                                    \
    X(MemPoolTrimTo, 11020)                                     \
    X(MemPoolGetAttribute, 11020)                               \
    X(MemPoolSetAttribute, 11020)                               \
    X(MemPoolSetAccess, 11020)                                  \
    X(DeviceGetDefaultMemPool, 11020)                           \
    X(DeviceGetMemPool, 11020)                                  \
    X(DeviceSetMemPool, 11020)                                  \
    X(DeviceGraphMemTrim, 11040)                                \
    X(DeviceGetGraphMemAttribute, 11040)                        \
    X(DeviceSetGraphMemAttribute, 11040)                        \
    X(Memcpy, 4000)                                             \
    X(MemcpyAsync, 4000)                                        \
    X(Memcpy2D, 3020)                                           \
    X(Memcpy2DAsync, 3020)                                      \
    X(MemsetD8, 3020)                                           \
    X(MemsetD8Async, 3020)                                      \
    X(StreamCreateWithPriority, 5050)                           \
    X(StreamDestroy, 4000)                                      \
    X(StreamGetPriority, 5050)                                  \
    X(StreamGetFlags, 5050)                                     \
    X(StreamQuery, 2000)                                        \
    X(StreamSynchronize, 2000)                                  \
    X(StreamWaitEvent, 3020)                                    \
    X(StreamAddCallback, 5000)                                  \
    X(StreamBeginCapture, 10010)                                \
    X(StreamEndCapture, 10000)                                  \
    X(StreamIsCapturing, 10000)                                 \
    X(StreamGetCaptureInfo, 11030)                              \
    X(ThreadExchangeStreamCaptureMode, 10010)                   \
    X(EventCreate, 2000)                                        \
    X(EventDestroy, 4000)                                       \
    X(EventRecord, 2000)                                        \
    X(EventRecordWithFlags, 11010)                              \
    X(EventQuery, 2000)                                         \
    X(EventSynchronize, 2000)                                   \
    X(EventElapsedTime, 2000)                                   \
    X(GraphGetNodes, 10000)                                     \
    X(GraphDestroy, 10000)                                      \
    X(GraphInstantiateWithFlags, 11040)                         \
    X(GraphUpload, 11010)                                       \
    X(GraphLaunch, 10000)                                       \
    X(GraphExecDestroy, 10000)                                  \
    X(LibraryLoadData, 12000)                                   \
    X(LibraryGetKernel, 12000)                                  \
    X(KernelGetFunction, 12000)                                 \
    X(FuncGetAttribute, 2020)                                   \
    X(FuncSetAttribute, 9000)                                   \
    X(OccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000) \
    X(LaunchKernel, 4000)                                       \
    X(LaunchKernelEx, 11060)                                    \
    X(LaunchCooperativeKernel, 9000)                            \
    X(LaunchHostFunc, 10000)

/* The 32-bit and first-generation entry points that a runtime still asks for. */
typedef CUresult (*driver_device_call)(CUdevice);
typedef CUresult (*driver_device_flags_call)(CUdevice, unsigned);
#define PFN_cuDevicePrimaryCtxRelease_v7000 driver_device_call
#define PFN_cuDevicePrimaryCtxReset_v7000 driver_device_call
#define PFN_cuDevicePrimaryCtxSetFlags_v7000 driver_device_flags_call

struct driver {
#define X(name, version) PFN_cu##name##_v##version name;
    DRIVER_FUNCTIONS(X)
#undef X
};

/* Two views of the driver, which differ in what stream 0 means. Valid after driver_start(). */
extern struct driver driver, driver_per_thread;

/* Loads and initialises the driver on first use. */
CUresult driver_start(void);

/* Also makes sure that this thread has a context: the primary one of its device, by default. */
CUresult driver_enter(void);

CUresult driver_select_device(int device);
CUresult driver_current_device(int *device);
CUresult driver_primary_context(int device, CUcontext *context);
CUresult driver_reset_device(void);

/* Launches a kernel that stands for a library's work, so that the shim sees a launch. */
CUresult driver_launch_named(const char *kernel, CUstream stream);
