/* A plugin that uses graph memory from its constructor, and so under the loader's lock, while
 * another thread launches a graph. */
#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static CUcontext context;
static CUstream stream;
static CUgraphExec executable;
static CUresult launch_result;
static pthread_t launcher;

static void *launch(void *unused)
{
    launch_result = cuCtxSetCurrent(context) ?: cuGraphLaunch(executable, stream);
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    CUdeviceptr address;
    CUgraph graph;
    if (cuCtxGetCurrent(&context) || cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) ||
        cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) ||
        cuMemAllocAsync(&address, 64 << 20, stream) || cuMemFreeAsync(address, stream) ||
        cuStreamEndCapture(stream, &graph) || cuGraphInstantiate(&executable, graph, 0) ||
        pthread_create(&launcher, NULL, launch, NULL))
        abort();
    usleep(300000); /* for the launch to get as far as it can */
    alarm(20);
    cuDeviceGraphMemTrim(0);
    alarm(0);
}

int plugin_launch_result(void)
{
    pthread_join(launcher, NULL);
    return (int)launch_result;
}
