/* Repeats one driver call, for measuring what a preloaded library adds to it.
 *
 * Usage: calls pair|launch COUNT BYTES LIVE, or calls hold. It first makes LIVE allocations of 512
 * bytes, and prints nanoseconds for each repeat, then the growth in resident bytes. With `hold` it
 * takes one page and waits for its input to end. */
#include "bench.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int launch_type(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, void *, void **, void **);

static int (*allocate)(uint64_t *, uint64_t);
static int (*release)(uint64_t);
static launch_type *launch;

static void start(void)
{
    void *driver = start_driver();
    allocate = dlsym(driver, "cuMemAlloc_v2");
    release = dlsym(driver, "cuMemFree_v2");
    launch = dlsym(driver, "cuLaunchKernel");
}

static long resident_bytes(void)
{
    char line[128] = "", *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    must(!file || !fgets(line, sizeof line, file));
    fclose(file);
    strtol(line, &rest, 10);
    return strtol(rest, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* The instruction counter is switched on by this function's name. */
__attribute__((noinline)) void measured(int launches, long count, uint64_t bytes)
{
    uint64_t address;
    for (long i = 0; i < count; i++) {
        if (launches) {
            must(launch(&launch, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        } else {
            must(allocate(&address, bytes));
            must(release(address));
        }
    }
}

int main(int argc, char **argv)
{
    uint64_t address;
    must(argc != 2 && argc != 5);
    start();
    if (argc == 2) {
        must(allocate(&address, 2 << 20));
        puts("holding");
        fflush(stdout);
        return getchar() != EOF;
    }
    long count = strtol(argv[2], NULL, 10), live = strtol(argv[4], NULL, 10);
    uint64_t bytes = strtoull(argv[3], NULL, 10);
    long before = resident_bytes();
    for (long i = 0; i < live; i++)
        must(allocate(&address, 512));
    long growth = resident_bytes() - before;

    /* Past the first calls' set-up, and a peak that the loop will not pass. */
    must(allocate(&address, 64 << 20) || release(address));
    must(allocate(&address, bytes) || release(address));
    must(launch(&launch, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    double start_ns = now_ns();
    measured(strcmp(argv[1], "launch") == 0, count, bytes);
    printf("%f %ld\n", (now_ns() - start_ns) / (double)count, growth);
    return 0;
}
