/* Prints the driver's behaviour where NVIDIA documents none and the guard's accounting relies on
 * it. Run it unguarded, on a card that nothing else is using. */
#include "nvml.h"
#include "spy.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define MUST(call) must((int)(call), #call)

static CUstream stream;
static CUmemoryPool pool;

static void must(int status, const char *call)
{
    if (status)
        errx(1, "%s returned %d", call, status);
}

static const char *yes_or_no(bool is_so)
{
    return is_so ? "yes" : "NO";
}

static long used_mib(void)
{
    size_t free_bytes, total_bytes;
    MUST(cuMemGetInfo(&free_bytes, &total_bytes));
    return (long)((total_bytes - free_bytes) / MIB);
}

static void probe_context(void)
{
    MUST(cudaFree(NULL));
    printf("context creation reaches the hooks: %s (%d lookups, %d retains)\n",
           yes_or_no(spy.retains), spy.lookups, spy.retains);
    printf("card in use with one context, MiB: %ld\n", used_mib());
    MUST(cudaDeviceReset());
    printf("cudaDeviceReset reaches the hooks: %s (%d resets, %d releases)\n",
           yes_or_no(spy.resets + spy.releases), spy.resets, spy.releases);
    MUST(cudaFree(NULL));
}

static void probe_last_error(void)
{
    void *memory;
    cudaError_t returned = cudaMalloc(&memory, (size_t)1 << 42);
    cudaError_t peeked = cudaPeekAtLastError(), taken = cudaGetLastError();
    cudaError_t left = cudaGetLastError();
    printf("last error after a real OOM: returned %d, peeked %d, taken %d, then %d\n", returned,
           peeked, taken, left);
}

static void probe_blocks(size_t bytes, int count)
{
    static CUdeviceptr blocks[4096];
    long start_mib = used_mib();
    for (int i = 0; i < count; i++)
        MUST(cuMemAlloc(&blocks[i], bytes));
    printf("block release, %d x %zu bytes: take %ld MiB", count, bytes, used_mib() - start_mib);
    for (int i = 1; i < count; i++)
        MUST(cuMemFree(blocks[i]));
    printf(", one left %ld MiB", used_mib() - start_mib);
    MUST(cuMemFree(blocks[0]));
    printf(", none left %ld MiB (spacing %lld)\n", used_mib() - start_mib,
           (long long)(blocks[1] - blocks[0]));
}

static void show_pool(const char *moment)
{
    cuuint64_t bytes;
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    printf(" %s %zu;", moment, (size_t)bytes / MIB);
}

static void probe_pool(void)
{
    CUdeviceptr small, large;
    printf("pool growth, MiB reserved:");
    MUST(cuMemAllocAsync(&small, 1, stream));
    show_pool("1 byte");
    MUST(cuMemAllocAsync(&large, 100 * MIB, stream));
    show_pool("100 MiB more");
    MUST(cuMemFreeAsync(large, stream));
    MUST(cuMemFreeAsync(small, stream));
    show_pool("freed");
    MUST(cuMemPoolTrimTo(pool, 0));
    show_pool("trimmed");
    MUST(cuStreamSynchronize(stream));
    show_pool("synchronized");
    putchar('\n');
}

static void show_graph(const char *moment)
{
    cuuint64_t bytes;
    MUST(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes));
    printf(" %s %zu;", moment, (size_t)bytes / MIB);
}

static void probe_graph(void)
{
    CUdeviceptr memory;
    CUgraph graph;
    CUgraphExec executable;
    printf("graph backing for 100 MiB, MiB reserved:");
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemAllocAsync(&memory, 100 * MIB, stream));
    MUST(cuMemFreeAsync(memory, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    show_graph("captured");
    MUST(cuGraphInstantiateWithFlags(&executable, graph, 0));
    show_graph("instantiated");
    MUST(cuGraphUpload(executable, stream));
    show_graph("uploaded");
    MUST(cuGraphLaunch(executable, stream));
    MUST(cuStreamSynchronize(stream));
    show_graph("launched");
    MUST(cuGraphExecDestroy(executable));
    MUST(cuGraphDestroy(graph));
    show_graph("destroyed");
    MUST(cuDeviceGraphMemTrim(0));
    show_graph("trimmed");
    putchar('\n');
}

static int export_a_page(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    int fd;
    MUST(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    MUST(cuMemExportToShareableHandle(&fd, handle, properties.requestedHandleTypes, 0));
    MUST(cuMemRelease(handle));
    return fd;
}

static void probe_exports(void)
{
    long start_mib = used_mib();
    int first = export_a_page(), second = export_a_page();
    bool is_labelled = !fcntl(first, F_SETOWN, getpid()) && !fcntl(first, F_SETSIG, 7) &&
                       fcntl(first, F_GETOWN) == getpid() && fcntl(first, F_GETSIG) == 7 &&
                       fcntl(second, F_GETSIG) == 0;
    printf("an exported descriptor takes a label of its own: %s\n", yes_or_no(is_labelled));
    printf("two exported pages with no handle: take %ld MiB", used_mib() - start_mib);
    close(first);
    close(second);
    printf(", closed %ld MiB\n", used_mib() - start_mib);
}

/* As the guard times steps: it never waits, and its calls are in relaxed capture mode. */
static void probe_events(void)
{
    CUevent start, end;
    CUdeviceptr memory;
    CUstream captured;
    CUgraph graph;
    float ms = 0;
    MUST(cuMemAlloc(&memory, 256 * MIB));
    MUST(cuEventCreate(&start, 0));
    MUST(cuEventCreate(&end, 0));
    MUST(cuEventRecord(start, stream));
    MUST(cuMemsetD8Async(memory, 0, 256 * MIB, stream));
    MUST(cuEventRecord(end, stream));
    CUresult status;
    while ((status = cuEventQuery(end)) == CUDA_ERROR_NOT_READY)
        usleep(100);
    status = status ?: cuEventElapsedTime(&ms, start, end);
    printf("events give a time with no synchronisation: %s (status %d, %.3f ms)\n",
           yes_or_no(!status && ms > 0), status, ms);

    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    MUST(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuThreadExchangeStreamCaptureMode(&mode));
    status = cuEventQuery(end) ?: cuEventElapsedTime(&ms, start, end) ?: cuEventRecord(end, stream);
    MUST(cuThreadExchangeStreamCaptureMode(&mode));
    CUresult ending = cuStreamEndCapture(captured, &graph);
    printf("event calls leave another stream's capture valid: %s (status %d, then %d)\n",
           yes_or_no(!status && !ending), status, ending);
    MUST(cuStreamSynchronize(stream));
    MUST(cuMemFree(memory));
}

static CUdeviceptr spare;
static CUcontext context;
static size_t answers[2];

#define QUERIES(X)                                                                      \
    X(cuMemGetInfo, &answers[0], &answers[1])                                           \
    X(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, answers)       \
    X(cuMemPoolTrimTo, pool, 0)                                                         \
    X(cuDeviceGetGraphMemAttribute, 0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, answers) \
    X(cuDeviceGraphMemTrim, 0)                                                          \
    X(cuStreamGetCtx, stream, &context)                                                 \
    X(cuDeviceGetMemPool, &pool, 0)                                                     \
    X(cuDeviceGetDefaultMemPool, &pool, 0)                                              \
    X(cuMemFree, spare)

static void begin_capture(CUstreamCaptureMode thread_mode)
{
    MUST(cuMemAlloc(&spare, MIB));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuThreadExchangeStreamCaptureMode(&thread_mode));
}

static void end_capture(const char *label, CUresult status)
{
    CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    MUST(cuThreadExchangeStreamCaptureMode(&thread_mode));
    CUgraph graph;
    bool survived = cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS;
    if (survived)
        MUST(cuGraphDestroy(graph));
    printf(" %s returns %d, capture %s;", label, status, survived ? "survives" : "is lost");
}

static void probe_capture(void)
{
#define TRY(function, ...)                         \
    printf("during capture, " #function ":");      \
    begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);  \
    end_capture("plain", function(__VA_ARGS__));   \
    begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED); \
    end_capture("relaxed", function(__VA_ARGS__)); \
    putchar('\n');
    QUERIES(TRY)
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    probe_nvml();
    probe_context();
    printf("a context maps a device file: %s\n", yes_or_no(maps_a_device_file()));
    probe_last_error();
    probe_blocks(1, 4096);
    probe_blocks(MIB, 16);
    probe_blocks(MIB + 1, 16);
    probe_blocks(2 * MIB + 1, 16);
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    probe_pool();
    probe_graph();
    probe_exports();
    probe_events();
    probe_capture();
    return 0;
}
