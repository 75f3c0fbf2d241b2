/* A C host that makes life hard for an unwinder. The first argument names how. */
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4,
    FILES = 16,
};

static CUcontext context;
static volatile int calls; /* written after a call, which therefore keeps its frame */

/* Returns whether the request was granted. */
__attribute__((noinline)) static int allocate_at_depth(int depth)
{
    CUdeviceptr address;
    int granted = depth ? allocate_at_depth(depth - 1)
                        : cuMemAlloc(&address, 4096) == CUDA_SUCCESS && !cuMemFree(address);
    calls = granted;
    return granted;
}

/* Prints what the plugin's function returned. Each plugin is unloaded before the next is loaded. */
static int call_plugins(const char *function, char **paths)
{
    allocate_at_depth(0); /* so that the unwinder is loaded before the C++ library is */
    for (; *paths; paths++) {
        void *plugin = dlopen(*paths, RTLD_NOW);
        int (*call)(void) = plugin ? dlsym(plugin, function) : NULL;
        if (!call)
            return 1;
        printf("%d\n", call());
        dlclose(plugin);
    }
    return 0;
}

static void *churn(void *count)
{
    cuCtxSetCurrent(context);
    size_t failed = 0;
    for (size_t i = 0; i < (size_t)count; i++)
        failed += !allocate_at_depth((int)(i % 8));
    return (void *)failed;
}

/* Prints how many requests failed. Meanwhile it forks children, which must be able to exit. */
static int race(size_t count, int forks)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn, (void *)count);
    for (int i = 0; i < forks; i++) {
        pid_t child = fork();
        if (!child) {
            int (*mark)(void) = dlsym(RTLD_DEFAULT, "bsguard_mark_step");
            _exit(!mark || mark());
        }
        int status;
        if (waitpid(child, &status, 0) != child || status)
            return 1;
    }
    size_t failed = 0;
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        failed += (size_t)result;
    }
    printf("%zu\n", failed);
    return 0;
}

/* Its own files take the numbers that the unwinder's pipe had, and must stay untouched. */
static int close_everything(void)
{
    allocate_at_depth(0);
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    int files[FILES];
    for (int i = 0; i < FILES; i++) {
        files[i] = memfd_create("mine", 0);
        if (pwrite(files[i], "mine", 4, 0) != 4)
            return 1;
    }
    race(500, 0); /* on stacks that the unwinder has not seen, and so must test */
    for (int i = 0; i < FILES; i++) {
        struct stat status;
        if (fstat(files[i], &status) || status.st_size != 4 || lseek(files[i], 0, SEEK_CUR))
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 2;
    if (strncmp(argv[1], "plugin_", strlen("plugin_")) == 0)
        return call_plugins(argv[1], argv + 2);
    if (strcmp(argv[1], "close") == 0)
        return close_everything();
    if (strcmp(argv[1], "deep") == 0)
        return !allocate_at_depth(500);
    return argc == 4 ? race(strtoul(argv[2], NULL, 10), atoi(argv[3])) : 2;
}
