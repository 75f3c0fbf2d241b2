/* Launches, the device's timeline, stream capture and graph memory. */
#include "rules.h"

#include <pthread.h>

static CUstream begin(CUstreamCaptureMode mode)
{
    CUstream stream = new_stream(0);
    OK(cuStreamBeginCapture(stream, mode));
    return stream;
}

static CUresult end(CUstream stream)
{
    CUgraph graph;
    return cuStreamEndCapture(stream, &graph);
}

static CUgraphExec instantiate(CUstream stream, unsigned long long flags)
{
    CUgraph graph;
    CUgraphExec exec;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, flags));
    OK(cuGraphDestroy(graph));
    return exec;
}

static void bad_launches_are_rejected(void)
{
    start();
    CUfunction kernel = any_kernel();
    FAILS(INVALID_VALUE, cuLaunchKernel(kernel, 0, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
    FAILS(INVALID_VALUE, cuLaunchKernel(kernel, 1, 65536, 1, 32, 1, 1, 0, NULL, NULL, NULL));
    FAILS(INVALID_VALUE, cuLaunchKernel(kernel, 1, 1, 1, 64, 32, 1, 0, NULL, NULL, NULL));
    FAILS(INVALID_VALUE, cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 65536, NULL, NULL, NULL));
    OK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536));
    OK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 65536, NULL, NULL, NULL));
    int sm_count;
    OK(cuDeviceGetAttribute(&sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    FAILS(COOPERATIVE_LAUNCH_TOO_LARGE,
          cuLaunchCooperativeKernel(kernel, 2 * sm_count + 1, 1, 1, 1024, 1, 1, 0, NULL, NULL));
    FAILS(INVALID_HANDLE, launch((CUfunction)&kernel, NULL));
}

static void the_host_runs_ahead_of_slow_kernels(void)
{
    CUevent event;
    setenv("BSSIM_KERNEL_US", "600000000", 1);
    start();
    OK(cuEventCreate(&event, 0));
    OK(cuEventRecord(event, NULL));
    OK(launch(any_kernel(), NULL));
    OK(cuEventSynchronize(event));
    OK(cuEventRecord(event, NULL));
    FAILS(NOT_READY, cuEventQuery(event));
    FAILS(NOT_READY, cuStreamQuery(NULL));
}

static void events_measure_the_time_of_kernels_and_graphs(void)
{
    CUevent first, last;
    float elapsed_ms;
    setenv("BSSIM_KERNEL_US", "10000", 1);
    start();
    CUfunction kernel = any_kernel();
    CUstream stream = begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int i = 0; i < 4; i++)
        OK(launch(kernel, stream));
    CUgraphExec exec = instantiate(stream, 0);
    OK(cuEventCreate(&first, 0));
    OK(cuEventCreate(&last, 0));
    OK(cuEventRecord(first, stream));
    OK(launch(kernel, stream));
    OK(cuGraphLaunch(exec, stream));
    OK(cuEventRecord(last, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuEventElapsedTime(&elapsed_ms, first, last));
    EXPECT(elapsed_ms >= 50);
}

static void an_unsafe_call_spoils_a_capture_unless_the_thread_is_relaxed(void)
{
    CUmemoryPool pool;
    cuuint64_t bytes;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    start();
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    CUfunction kernel = any_kernel();
    CUstream stream = begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(launch(kernel, stream));
    FAILS(STREAM_CAPTURE_UNSUPPORTED,
          cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes));
    FAILS(STREAM_CAPTURE_INVALIDATED, launch(kernel, stream));
    FAILS(STREAM_CAPTURE_INVALIDATED, end(stream));
    OK(launch(kernel, stream));
}

static void *allocate_elsewhere(void *result)
{
    CUdeviceptr address;
    start();
    *(CUresult *)result = cuMemAlloc(&address, 1);
    return NULL;
}

static void only_a_global_capture_binds_other_threads(void)
{
    start();
    for (CUstreamCaptureMode mode = 0; mode <= CU_STREAM_CAPTURE_MODE_RELAXED; mode++) {
        pthread_t thread;
        CUresult result = CUDA_ERROR_UNKNOWN;
        CUstream stream = begin(mode);
        EXPECT(!pthread_create(&thread, NULL, allocate_elsewhere, &result));
        pthread_join(thread, NULL);
        bool global = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        EXPECT(result == (global ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS));
        EXPECT(end(stream) == (global ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS));
    }
}

static void waiting_or_using_the_legacy_stream_spoils_even_a_relaxed_capture(void)
{
    CUstreamCaptureStatus status;
    start();
    CUstream stream = begin(CU_STREAM_CAPTURE_MODE_RELAXED);
    FAILS(STREAM_CAPTURE_IMPLICIT, cuStreamIsCapturing(NULL, &status));
    OK(end(stream));
    stream = begin(CU_STREAM_CAPTURE_MODE_RELAXED);
    FAILS(STREAM_CAPTURE_IMPLICIT, launch(any_kernel(), NULL));
    FAILS(STREAM_CAPTURE_INVALIDATED, end(stream));
    stream = begin(CU_STREAM_CAPTURE_MODE_RELAXED);
    FAILS(STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize());
    FAILS(STREAM_CAPTURE_INVALIDATED, end(stream));
    stream = begin(CU_STREAM_CAPTURE_MODE_RELAXED);
    FAILS(STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(stream));
    FAILS(STREAM_CAPTURE_INVALIDATED, end(stream));
}

static void a_forked_capture_must_rejoin(void)
{
    CUevent event;
    start();
    OK(cuEventCreate(&event, 0));
    for (int rejoin = 0; rejoin < 2; rejoin++) {
        CUstream side = new_stream(0), origin = begin(CU_STREAM_CAPTURE_MODE_RELAXED);
        OK(cuEventRecord(event, origin));
        OK(cuStreamWaitEvent(side, event, 0));
        OK(launch(any_kernel(), side));
        OK(cuEventRecord(event, side));
        if (rejoin)
            OK(cuStreamWaitEvent(origin, event, 0));
        EXPECT(end(origin) == (rejoin ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
    }
}

static void graph_memory_arrives_at_upload_and_stays_until_trimmed(void)
{
    CUdeviceptr address;
    cuuint64_t reserved_bytes;
    start();
    CUstream stream = begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int i = 0; i < 2; i++) {
        OK(cuMemAllocAsync(&address, 100 * MIB, stream));
        OK(cuMemFreeAsync(address, stream));
    }
    CUgraphExec exec = instantiate(stream, 0);
    EXPECT_ABOUT(0);
    OK(cuGraphUpload(exec, stream));
    EXPECT_ABOUT(128 * MIB);
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphExecDestroy(exec));
    OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved_bytes));
    EXPECT(reserved_bytes == 128 * MIB);
    OK(cuDeviceGraphMemTrim(0));
    EXPECT_ABOUT(0);
}

/* Driver 580 never gave back the step that it had taken before it failed. */
static void a_graph_with_no_room_fails_at_launch_and_can_be_launched_later(void)
{
    CUdeviceptr address;
    start();
    CUstream stream = begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cuMemAllocAsync(&address, 100 * MIB, stream));
    CUgraphExec exec = instantiate(stream, 0);
    CUdeviceptr ballast = allocate(CARD_BYTES - 64 * MIB);
    FAILS(OUT_OF_MEMORY, cuGraphLaunch(exec, stream));
    OK(cuMemFree(ballast));
    OK(cuGraphLaunch(exec, stream));
}

static void an_allocation_that_a_graph_leaves_outlives_the_graph(void)
{
    start();
    for (int auto_free = 0; auto_free < 2; auto_free++) {
        CUdeviceptr address;
        CUstream stream = begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
        OK(cuMemAllocAsync(&address, 10 * MIB, stream));
        CUgraphExec exec =
            instantiate(stream, auto_free ? CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH : 0);
        OK(cuGraphLaunch(exec, stream));
        EXPECT(cuGraphLaunch(exec, stream) ==
               (auto_free ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE));
        OK(cuGraphExecDestroy(exec));
        OK(cuDeviceGraphMemTrim(0));
        EXPECT_ABOUT(32 * MIB);
        OK(cuMemFree(address));
        OK(cuDeviceGraphMemTrim(0));
        EXPECT_ABOUT(0);
    }
}

const struct test_case graph_cases[] = {
    CASE(bad_launches_are_rejected),
    SIM_CASE(the_host_runs_ahead_of_slow_kernels),
    SIM_CASE(events_measure_the_time_of_kernels_and_graphs),
    CASE(an_unsafe_call_spoils_a_capture_unless_the_thread_is_relaxed),
    CASE(only_a_global_capture_binds_other_threads),
    CASE(waiting_or_using_the_legacy_stream_spoils_even_a_relaxed_capture),
    CASE(a_forked_capture_must_rejoin),
    CASE(graph_memory_arrives_at_upload_and_stays_until_trimmed),
    CASE(a_graph_with_no_room_fails_at_launch_and_can_be_launched_later),
    CASE(an_allocation_that_a_graph_leaves_outlives_the_graph),
    {0},
};
