/* Uses the CUDA runtime, as a program or as a plugin. It declares what it calls, so that it can be
 * linked to a runtime of any major version. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int cudaMalloc(void **address, size_t bytes);
int cudaFree(void *address);
int cudaGetLastError(void);

int runtime_allocate(size_t bytes)
{
    void *address = NULL;
    int result = cudaMalloc(&address, bytes);
    return result ? result : cudaFree(address);
}

int runtime_last_error(void)
{
    return cudaGetLastError();
}

static void *churn(void *unused)
{
    for (;;)
        runtime_allocate(0);
    return unused;
}

/* The child loads a library, which needs every one of the loader's locks. */
static int fork_often(void)
{
    pthread_t thread;
    int status = pthread_create(&thread, NULL, churn, NULL);
    for (int i = 0; i < 300 && !status; i++) {
        if (fork() == 0) {
            alarm(20);
            _exit(!dlopen("libm.so.6", RTLD_NOW));
        }
        wait(&status);
    }
    _exit(status != 0);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "fork") == 0)
        return fork_often();
    int small = runtime_allocate(1 << 20), large = runtime_allocate((size_t)2 << 30);
    int first = cudaGetLastError(), second = cudaGetLastError();
    printf("%d %d %d %d\n", small, large, first, second);
    return 0;
}
