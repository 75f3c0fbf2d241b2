/* Prints the nanoseconds of one driver call, made among many handles or many members.
 *
 * Usage: crowds export|retain|synchronize|orphaned|info|refusal HANDLES. `orphaned` synchronizes
 * while only their descriptors keep the handles' memory. */
#include "bench.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define PAGE_BYTES ((uint64_t)2 << 20)
#define LEAST_NS 2e8

static int (*export)(int *, uint64_t, int, uint64_t);
static int (*retain)(uint64_t *, uint64_t);
static int (*release)(uint64_t);
static int (*synchronize)(void *);
static int (*get_info)(uint64_t *, uint64_t *);
static int (*allocate)(uint64_t *, uint64_t);
static uint64_t handle_count;

/* The null driver numbers its handles from 1. */
static void make_handles(void *driver, int maps)
{
    int (*create)(uint64_t *, uint64_t, const void *, uint64_t) = dlsym(driver, "cuMemCreate");
    int (*map)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) = dlsym(driver, "cuMemMap");
    const int properties[8] = {1, 1, 1}; /* pinned, exportable, on the first device */
    for (uint64_t handle, i = 0; i < handle_count; i++) {
        must(create(&handle, PAGE_BYTES, properties, 0));
        must(maps && map(handle * PAGE_BYTES, PAGE_BYTES, 0, handle, 0));
    }
}

static double export_all(void)
{
    double start_ns = now_ns();
    for (uint64_t handle = 1; handle <= handle_count; handle++) {
        int fd;
        must(export(&fd, handle, 1, 0) || fd < 0);
    }
    return (now_ns() - start_ns) / (double)handle_count;
}

static void retain_one(uint64_t round)
{
    uint64_t handle;
    must(retain(&handle, (1 + round % handle_count) * PAGE_BYTES + 4096) || release(handle));
}

static void synchronize_once(uint64_t round)
{
    (void)round;
    must(synchronize(NULL));
}

static void ask_for_free_memory(uint64_t round)
{
    must(get_info(&round, &round));
}

static void ask_for_too_much(uint64_t round)
{
    must(!allocate(&round, (uint64_t)64 << 30));
}

/* The instruction counter is switched on by this function's name. */
__attribute__((noinline)) void measured(void (*call)(uint64_t round))
{
    for (uint64_t round = 0; round < 1000; round++)
        call(round);
}

static double repeat(void (*call)(uint64_t round))
{
    measured(call);
    double start_ns = now_ns();
    uint64_t rounds = 0;
    while (rounds % 100 || now_ns() - start_ns < LEAST_NS)
        call(rounds++);
    return (now_ns() - start_ns) / (double)rounds;
}

static double measure(const char *what)
{
    if (strcmp(what, "info") == 0)
        return repeat(ask_for_free_memory);
    if (strcmp(what, "refusal") == 0)
        return repeat(ask_for_too_much);
    if (strcmp(what, "retain") == 0)
        return repeat(retain_one);
    double export_ns = export_all();
    for (uint64_t handle = 1; strcmp(what, "orphaned") == 0 && handle <= handle_count; handle++)
        must(release(handle));
    return strcmp(what, "export") == 0 ? export_ns : repeat(synchronize_once);
}

int main(int argc, char **argv)
{
    struct rlimit files;
    must(argc != 3 || getrlimit(RLIMIT_NOFILE, &files));
    files.rlim_cur = files.rlim_max;
    must(setrlimit(RLIMIT_NOFILE, &files));
    void *driver = start_driver();
    export = dlsym(driver, "cuMemExportToShareableHandle");
    retain = dlsym(driver, "cuMemRetainAllocationHandle");
    release = dlsym(driver, "cuMemRelease");
    synchronize = dlsym(driver, "cuStreamSynchronize");
    get_info = dlsym(driver, "cuMemGetInfo_v2");
    allocate = dlsym(driver, "cuMemAlloc_v2");
    handle_count = strtoull(argv[2], NULL, 10);
    make_handles(driver, strcmp(argv[1], "retain") == 0);
    printf("%f\n", measure(argv[1]));
    return 0;
}
