// A C++ plugin that allocates device memory while exceptions and thread exits unwind its stack.
#include <cuda.h>
#include <mutex>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

namespace model
{

static int destroyed;

struct Buffer {
    CUdeviceptr address = 0;

    __attribute__((noinline)) explicit Buffer(size_t bytes)
    {
        if (cuMemAlloc(&address, bytes))
            throw std::runtime_error("out of memory");
    }

    ~Buffer()
    {
        cuMemFree(address);
        destroyed++;
    }
};

template <typename T> struct Layer {
    __attribute__((noinline)) static int forward(int count, const char *)
    {
        volatile char frame[FRAME_BYTES] = {};
        Buffer buffer(count * sizeof(T));
        return frame[0];
    }
};

template struct Layer<float>;

static void *exits(void *context)
{
    cuCtxSetCurrent(static_cast<CUcontext>(context));
    Buffer buffer(4096);
    pthread_exit(nullptr);
}

static void *is_cancelled(void *context)
{
    cuCtxSetCurrent(static_cast<CUcontext>(context));
    Buffer buffer(4096);
    pthread_cancel(pthread_self());
    for (;;)
        pause();
}

} // namespace model

// Returns whether the allocation was granted.
extern "C" int plugin_allocate(void)
{
    try {
        return model::Layer<float>::forward(1 << 20, "") == 0;
    } catch (const std::runtime_error &) {
        return 0;
    }
}

// Returns how many buffers the three kinds of unwinding destroyed.
extern "C" int plugin_unwind(void)
{
    model::destroyed = 0;
    try {
        std::once_flag once;
        std::call_once(once, [] {
            model::Buffer buffer(4096);
            throw std::runtime_error("through call_once");
        });
    } catch (const std::runtime_error &) {
    }
    CUcontext context;
    cuCtxGetCurrent(&context);
    for (auto body : {model::exits, model::is_cancelled}) {
        pthread_t thread;
        pthread_create(&thread, nullptr, body, context);
        pthread_join(thread, nullptr);
    }
    return model::destroyed;
}
