/* A stand-in for a training program whose memory, speed, output and failings are set by KEY=VALUE
 * arguments. It holds `fixed` MiB and `sample` KiB for each sample of `batch`. */
#include "bsguard.h"
#include "expect.h"
#include "pacing/pacing.h"

#include <cuda.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define KERNELS 12

static char **arguments;

static const char *text_of(const char *key, const char *otherwise)
{
    for (char **argument = arguments; *argument; argument++)
        if (strncmp(*argument, key, strlen(key)) == 0 && (*argument)[strlen(key)] == '=')
            otherwise = *argument + strlen(key) + 1;
    return otherwise;
}

static size_t number_of(const char *key, size_t otherwise)
{
    const char *text = text_of(key, NULL);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static bool is(const char *key, const char *value)
{
    return strcmp(text_of(key, ""), value) == 0;
}

/* `cache` MiB are held until they are in the way, as a caching allocator holds freed blocks. */
static CUdeviceptr cache;
static bool retried;

/* `on_oom` says what a refusal leads to. */
static void take(size_t bytes)
{
    CUdeviceptr block;
    if (!bytes || cuMemAlloc(&block, bytes) == CUDA_SUCCESS)
        return;
    if (cache) {
        EXPECT(cuMemFree(cache) == CUDA_SUCCESS);
        cache = 0;
        retried = true;
        if (cuMemAlloc(&block, bytes) == CUDA_SUCCESS)
            return;
    }
    if (is("on_oom", "skip")) {
        puts("WARNING: ran out of memory, skipping batch");
        return;
    }
    if (is("on_oom", "abort"))
        abort();
    if (is("on_oom", "segfault"))
        raise(SIGSEGV);
    if (is("on_oom", "hang"))
        pacing_hang();
    if (is("on_oom", "linger"))
        usleep(500000);
    puts("RuntimeError: cuDNN error: CUDNN_STATUS_NOT_INITIALIZED");
    exit(1);
}

static void load_kernels(CUfunction kernels[KERNELS])
{
    char ptx[1024] = ".version 7.0\n.target sm_52\n.address_size 64\n", name[8];
    for (int i = 0; i < KERNELS; i++)
        sprintf(ptx + strlen(ptx), ".visible .entry k%d() { ret; }\n", i);
    CUmodule module;
    EXPECT(cuModuleLoadData(&module, ptx) == CUDA_SUCCESS);
    for (int i = 0; i < KERNELS; i++) {
        sprintf(name, "k%d", i);
        EXPECT(cuModuleGetFunction(&kernels[i], module, name) == CUDA_SUCCESS);
    }
}

static void take_time(size_t step_us)
{
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    due.tv_nsec += (long)step_us * 1000;
    due.tv_sec += due.tv_nsec / 1000000000;
    due.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static void launch(CUfunction kernel)
{
    EXPECT(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) == CUDA_SUCCESS);
}

/* Returns whether it printed. */
static bool print_step(size_t step)
{
    if (is("print", "steps"))
        return printf("step %zu loss 0.5\n", step);
    return is("print", "bar") && step % 3 == 0 &&
           fprintf(stderr, "\r\033[32m 1%%|#| %zu/9999 [00:01<00:09, 9.0it/s]\033[0m", step);
}

/* The command reads output and launches in turn, so the line has been read by its second look. */
static void await_reader(CUfunction kernel)
{
    for (int look = 0; look < 2; look++) {
        launch(kernel);
        pacing_await_command();
    }
}

static void start_cuda(void)
{
    CUdevice device;
    CUcontext context;
    EXPECT(cuInit(0) == CUDA_SUCCESS);
    EXPECT(cuDeviceGet(&device, (int)number_of("device", 0)) == CUDA_SUCCESS);
    EXPECT(cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS);
    EXPECT(cuCtxSetCurrent(context) == CUDA_SUCCESS);
}

/* Takes `if_zero` or `if_one` more MiB, by a byte that no upload has written. */
static void follow_a_byte(void)
{
    CUdeviceptr flag;
    char byte = 0;
    if (cuMemAlloc(&flag, 2 * MIB) != CUDA_SUCCESS)
        exit(1);
    EXPECT(cuMemcpyDtoH(&byte, flag, 1) == CUDA_SUCCESS);
    take(number_of(byte ? "if_one" : "if_zero", 0) * MIB);
}

static void train(size_t batch)
{
    CUfunction kernels[KERNELS];
    size_t passes = number_of("passes", 1); /* over the kernels, in each step */
    size_t last_step = number_of("steps", SIZE_MAX);
    if (passes)
        load_kernels(kernels);
    usleep((useconds_t)number_of("first_ms", 0) * 1000);
    for (size_t step = 1; step <= last_step; step++) {
        if (step == number_of("late_step", 0))
            take(number_of("late", 0) * MIB);
        take(number_of("leak", 0) * MIB);
        if (step >= number_of("mark", SIZE_MAX)) /* from that step on */
            bsguard_mark_step();
        for (size_t i = 0; i < passes * KERNELS; i++)
            launch(kernels[i % KERNELS]);
        size_t step_us = number_of("step_us", 1000);
        if (step_us < batch * number_of("sample_us", 0))
            step_us = batch * number_of("sample_us", 0);
        take_time(retried ? step_us * number_of("retry_cost", 1) : step_us);
        if (print_step(step) && passes && is("await_reader", "1"))
            await_reader(kernels[0]);
        if (number_of("spend_s", 0))
            pacing_spend((unsigned)number_of("spend_s", 0));
        pacing_step();
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    arguments = argv + 1;
    size_t batch = number_of("batch", 0), data = number_of("data", SIZE_MAX);
    EXPECT(batch);
    if (is("only", "hang"))
        pacing_hang();
    if (is("clock", "driven"))
        pacing_drive_own_clock();
    start_cuda();
    if (is("call", "private_table")) {
        const void *table;
        cuGetExportTable(&table, &(CUuuid){{0}});
    }
    if (is("call", "gl_interop"))
        cuGraphicsUnregisterResource(NULL);
    take(number_of("fixed", 8) * MIB);
    if (text_of("if_zero", text_of("if_one", NULL)))
        follow_a_byte();
    if (number_of("cache", 0))
        EXPECT(cuMemAlloc(&cache, number_of("cache", 0) * MIB) == CUDA_SUCCESS);
    take((batch < data ? batch : data) * number_of("sample", 2048) * KIB);
    if (is("print", "bar"))
        fputs("\r  0%| | 0/9999 [00:00<?, ?it/s]", stderr);
    if (batch > data && is("drop_last", "1"))
        return 0;
    train(batch);
    return 0;
}
