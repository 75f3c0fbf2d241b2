/* Awkward hosts, linked to the driver. Run it under the shim with BSGUARD_LIMIT=1G. */
#include "expect.h"

#include <cuda.h>
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static CUcontext context;
static atomic_bool done;

static void start_cuda(void)
{
    EXPECT(cuInit(0) == CUDA_SUCCESS);
    EXPECT(cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS);
    EXPECT(cuCtxSetCurrent(context) == CUDA_SUCCESS);
}

static size_t used_mib(void)
{
    size_t free_bytes, total_bytes;
    EXPECT(cuMemGetInfo(&free_bytes, &total_bytes) == CUDA_SUCCESS);
    return (total_bytes - free_bytes) / MIB;
}

static void linked_calls_are_limited(void)
{
    CUdeviceptr address, other;
    start_cuda();
    EXPECT(cuMemAlloc(&address, 1024 * MIB) == CUDA_SUCCESS);
    EXPECT(cuMemAlloc(&other, 1) == CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(cuMemFree(address) == CUDA_SUCCESS && used_mib() == 0);
}

static int count_entries(const char *folder)
{
    int count = 0;
    DIR *listing = opendir(folder);
    EXPECT(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static void on_signal(int number)
{
    (void)number;
}

/* Prints what it has, so that the test can compare it with a run that has no shim. */
static void process_state_is_printed(void)
{
    signal(SIGUSR1, on_signal);
    umask(027);
    CUdeviceptr address;
    start_cuda();
    EXPECT(cuMemAlloc(&address, 4 * MIB) == CUDA_SUCCESS);
    cuMemAlloc(&address, (size_t)1 << 45);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < SIGRTMIN - 2; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        printf("%d%d ", action.sa_handler == on_signal ? 2 : action.sa_handler != SIG_DFL,
               sigismember(&blocked, number));
    }
    printf("umask %o, threads %d, descriptors %d\n", umask(0), count_entries("/proc/self/task"),
           count_entries("/proc/self/fd"));
}

static void *churn(void *unused)
{
    EXPECT(cuCtxSetCurrent(context) == CUDA_SUCCESS);
    for (size_t i = 0; !done; i++) {
        CUdeviceptr address;
        if (cuMemAlloc(&address, i % 3 ? 4096 : 2048 * MIB) == CUDA_SUCCESS)
            cuMemFree(address);
    }
    return unused;
}

static void forks_while_another_thread_allocates(void)
{
    CUdeviceptr kept, address;
    pthread_t thread;
    start_cuda();
    EXPECT(cuMemAlloc(&kept, 600 * MIB) == CUDA_SUCCESS);
    EXPECT(pthread_create(&thread, NULL, churn, NULL) == 0);
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            cuMemFree(kept);
            cuMemAlloc(&address, 4096);
            _exit(0);
        }
        int status;
        EXPECT(waitpid(child, &status, 0) == child && status == 0);
    }
    done = 1;
    pthread_join(thread, NULL);
    EXPECT(used_mib() == 600);
}

static void closed_stderr_is_survived(void)
{
    int ends[2];
    EXPECT(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    signal(SIGPIPE, SIG_DFL);
    linked_calls_are_limited();
}

static pthread_barrier_t barrier;

static void *ask_for_600(void *granted)
{
    CUdeviceptr address;
    EXPECT(cuCtxSetCurrent(context) == CUDA_SUCCESS);
    pthread_barrier_wait(&barrier);
    *(CUdeviceptr *)granted = cuMemAlloc(&address, 600 * MIB) == CUDA_SUCCESS ? address : 0;
    return NULL;
}

static void one_of_two_racing_threads_wins(void)
{
    start_cuda();
    pthread_barrier_init(&barrier, NULL, 2);
    for (int round = 0; round < 100; round++) {
        CUdeviceptr mine, theirs;
        pthread_t thread;
        EXPECT(pthread_create(&thread, NULL, ask_for_600, &theirs) == 0);
        ask_for_600(&mine);
        pthread_join(thread, NULL);
        EXPECT(!mine != !theirs);
        EXPECT(cuMemFree(mine | theirs) == CUDA_SUCCESS);
    }
}

static void *ask_for_small_ones(void *unused)
{
    CUdeviceptr address;
    EXPECT(cuCtxSetCurrent(context) == CUDA_SUCCESS);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 128; i++)
        EXPECT(cuMemAlloc(&address, 4096) == CUDA_SUCCESS);
    return unused;
}

static void racing_threads_share_the_last_page(void)
{
    CUdeviceptr address;
    pthread_t threads[4];
    start_cuda();
    EXPECT(cuMemAlloc(&address, 1022 * MIB) == CUDA_SUCCESS);
    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 4; i++)
        EXPECT(pthread_create(&threads[i], NULL, ask_for_small_ones, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    EXPECT(cuMemAlloc(&address, 4096) == CUDA_ERROR_OUT_OF_MEMORY);
}

static void *open_and_close_a_page(void *unused)
{
    EXPECT(cuCtxSetCurrent(context) == CUDA_SUCCESS);
    for (int i = 0; i < 100000; i++) {
        CUdeviceptr address;
        EXPECT(cuMemAlloc(&address, 4096) == CUDA_SUCCESS && cuMemFree(address) == CUDA_SUCCESS);
    }
    return unused;
}

static void small_requests_that_fit_are_never_refused(void)
{
    pthread_t thread;
    start_cuda();
    EXPECT(pthread_create(&thread, NULL, open_and_close_a_page, NULL) == 0);
    open_and_close_a_page(NULL);
    pthread_join(thread, NULL);
    EXPECT(used_mib() == 0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(linked_calls_are_limited),
        CASE(process_state_is_printed),
        CASE(forks_while_another_thread_allocates),
        CASE(closed_stderr_is_survived),
        CASE(one_of_two_racing_threads_wins),
        CASE(racing_threads_share_the_last_page),
        CASE(small_requests_that_fit_are_never_refused),
        {0},
    };
    return run_named_case(cases, argc, argv);
}
