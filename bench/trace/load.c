/* Allocates and frees from 64 sites, each at the end of a stack of 32 frames or a few more, and
 * prints the time that a pair took in the median round. Arguments: rounds, and pairs in a round. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    /* With descend(), main() and the three of libc's start, 32. */
    CALLS_DEEP = 27,
    SITE_BITS = 6,
    LIVE = 1000,
    REQUEST_BYTES = 4096,
};

static CUdeviceptr live[LIVE];
static volatile int calls; /* written after each call, which therefore keeps its frame */

/* Each of the path's bits picks one of two return addresses. */
__attribute__((noinline)) static void descend(int depth, unsigned path, CUdeviceptr *slot)
{
    if (!depth) {
        if ((*slot && cuMemFree(*slot)) || cuMemAlloc(slot, REQUEST_BYTES))
            exit(1);
    } else if (path & 1) {
        descend(depth - 1, path >> 1, slot);
        calls = 1;
    } else {
        descend(depth - 1, path >> 1, slot);
        calls = 2;
    }
}

/* The process's own time, system calls and page faults included, so that neighbours count less. */
static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    CUcontext context;
    if (argc != 3 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 2;
    size_t rounds = strtoul(argv[1], NULL, 10), pairs = strtoul(argv[2], NULL, 10);
    double *pair_ns = calloc(rounds + 1, sizeof *pair_ns);
    if (!pair_ns)
        return 2;
    for (size_t round = 0; round < rounds; round++) {
        double start_ns = now_ns();
        for (size_t i = 0; i < pairs; i++)
            descend(CALLS_DEEP, i % (1U << SITE_BITS), &live[i % LIVE]);
        pair_ns[round] = (now_ns() - start_ns) / (double)pairs;
    }
    qsort(pair_ns, rounds, sizeof *pair_ns, ascending);
    printf("%.1f\n", pair_ns[rounds / 2]);
    free(pair_ns);
    return 0;
}
