/* A CUDA program that does what each line of its input says, and answers each with one line. */
#include <cuda.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_BLOCKS = 4096,
    MIB_SHIFT = 20
};

static CUdeviceptr blocks[MOST_BLOCKS];
static int block_count;
static int ordinal;
static CUcontext context;
static char **arguments;
static volatile sig_atomic_t signal_count;

static long use_device(long number)
{
    ordinal = (int)number;
    CUresult result = cuInit(0);
    if (!result)
        result = cuDevicePrimaryCtxRetain(&context, ordinal);
    return result ? result : cuCtxSetCurrent(context);
}

static long allocate(long mib)
{
    if (block_count == MOST_BLOCKS)
        errx(1, "too many blocks");
    CUresult result = cuMemAlloc(&blocks[block_count], (size_t)mib << MIB_SHIFT);
    block_count += !result;
    return result;
}

static long free_last(long count)
{
    CUresult result = CUDA_SUCCESS;
    while (count-- && block_count && !result)
        result = cuMemFree(blocks[--block_count]);
    return result;
}

static long take_from_pool(long mib)
{
    CUresult result = cuMemAllocAsync(&blocks[block_count], (size_t)mib << MIB_SHIFT, NULL);
    block_count += !result;
    return result;
}

static long free_on_another_stream(long unused)
{
    (void)unused;
    CUstream stream;
    return cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)
               ?: cuMemFreeAsync(blocks[--block_count], stream);
}

static long shown_mib(long total)
{
    size_t bytes[2];
    return cuMemGetInfo(&bytes[0], &bytes[1]) ? -1 : (long)(bytes[total] >> MIB_SHIFT);
}

static long simulator_mib(long which)
{
    static const char *const names[] = {"bssim_held_bytes", "bssim_card_held_bytes",
                                        "bssim_card_peak_bytes"};
    uint64_t (*count)(int) = (uint64_t(*)(int))dlsym(RTLD_DEFAULT, names[which]);
    return (long)(count(ordinal) >> MIB_SHIFT);
}

static long reset(long unused)
{
    (void)unused;
    block_count = 0;
    return cuDevicePrimaryCtxReset(ordinal);
}

/* Returns how many of 2,000 requests were refused. */
static long churn(long mib)
{
    long refused = 0;
    for (int i = 0; i < 2000; i++)
        refused += allocate(mib) ? 1 : free_last(1);
    return refused;
}

static void *ask_for_ever(void *mib)
{
    cuCtxSetCurrent(context);
    for (CUdeviceptr block;;)
        if (!cuMemAlloc(&block, (size_t)mib << MIB_SHIFT))
            cuMemFree(block);
    return NULL;
}

static long nag(long mib)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, ask_for_ever, (void *)mib);
}

/* The child lives until the parent's input is closed, and touches nothing. */
static long fork_idler(long unused)
{
    (void)unused;
    pid_t child = fork();
    if (child == 0) {
        for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
            continue;
        _exit(0);
    }
    return child;
}

/* The child answers from now on; the parent keeps its memory and waits for it. */
static long hand_to_child(long unused)
{
    (void)unused;
    pid_t child = fork();
    if (child > 0)
        return waitpid(child, NULL, 0) != child;
    block_count = 0;
    return getpid();
}

static long leave(long status)
{
    exit((int)status);
}

/* The new program gives the answer, as it starts. */
static long execute(long unused)
{
    (void)unused;
    execv("/proc/self/exe", arguments);
    return -1;
}

static long close_descriptors(long count)
{
    for (int fd = STDERR_FILENO + 1; fd < count; fd++)
        close(fd);
    return 0;
}

static void on_signal(int number)
{
    (void)number;
    signal_count++;
}

static long handle(long number)
{
    return signal((int)number, on_signal) == SIG_ERR;
}

static long block_signal(long number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, (int)number);
    return sigprocmask(SIG_BLOCK, &signals, NULL);
}

static long unblock_all(long unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

static long become_user(long user)
{
    return setuid((uid_t)user);
}

static long change_root(long unused)
{
    (void)unused;
    return chroot(".");
}

static long use_up_descriptors(long most)
{
    int result = setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)most, (rlim_t)most});
    while (dup(STDIN_FILENO) >= 0)
        continue;
    return result;
}

static long signals_seen(long unused)
{
    (void)unused;
    return signal_count;
}

static const struct {
    const char *name;
    long (*perform)(long argument);
} orders[] = {
    {"device", use_device},
    {"alloc", allocate},
    {"free", free_last},
    {"pool", take_from_pool},
    {"unpool", free_on_another_stream},
    {"shown", shown_mib},
    {"sim", simulator_mib},
    {"reset", reset},
    {"churn", churn},
    {"nag", nag},
    {"idler", fork_idler},
    {"fork", hand_to_child},
    {"exit", leave},
    {"exec", execute},
    {"close", close_descriptors},
    {"handle", handle},
    {"block", block_signal},
    {"unblock", unblock_all},
    {"setuid", become_user},
    {"chroot", change_root},
    {"nofile", use_up_descriptors},
    {"signals", signals_seen},
};

/* It first answers with its PID. */
int main(int argc, char **argv)
{
    (void)argc;
    arguments = argv;
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", getpid());
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *rest = line;
        const char *name = strsep(&rest, " \n");
        size_t i = 0, count = sizeof orders / sizeof *orders;
        while (i < count && strcmp(orders[i].name, name) != 0)
            i++;
        if (i == count)
            errx(1, "unknown order '%s'", name);
        printf("%ld\n", orders[i].perform(rest ? strtol(rest, NULL, 10) : 0));
    }
    return 0;
}
