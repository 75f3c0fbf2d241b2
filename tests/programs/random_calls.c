/* Plays seeded random sequences of every allocating call from several threads, on the simulator.
 * Whenever the threads meet, the shim's count must equal the simulator's own.
 *
 * Usage: random_calls SEED ROUNDS, under the shim with BSGUARD_OVERHEAD=0 and a limit below the
 * card's size. */
#include "expect.h"

#include <bsguard.h>
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
enum {
    THREADS = 4,
    SLOTS = 24,
    CALLS_PER_ROUND = 40
};

uint64_t bssim_held_bytes(int ordinal) __attribute__((weak));
CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t bytes, CUstream stream);
CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream);

enum kind {
    LINEAR,
    PITCHED,
    MANAGED,
    ORDERED,
    PER_THREAD,
    POOLED,
    HANDLE,
    ARRAY,
    MIPMAP,
    GRAPH,
    KINDS
};

struct item {
    enum kind kind;
    bool live, mapped;
    int references;
    size_t bytes;
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    CUarray array;
    CUmipmappedArray mipmap;
};

struct player {
    unsigned seed;
    CUcontext context;
    CUstream stream;
    CUmemoryPool pool;
    struct item items[SLOTS];
};

static struct player players[THREADS];
static pthread_barrier_t barrier;
static atomic_uint granted[KINDS], refused;
static int rounds;

#define OK(call) EXPECT((call) == CUDA_SUCCESS)

static size_t pick(struct player *player, size_t count)
{
    return (size_t)rand_r(&player->seed) % count;
}

static CUresult launch_graph(struct player *player, struct item *item)
{
    CUgraph graph;
    CUgraphExec exec;
    OK(cuStreamBeginCapture(player->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuMemAllocAsync(&item->address, item->bytes, player->stream));
    OK(cuStreamEndCapture(player->stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CUresult result = cuGraphLaunch(exec, player->stream);
    OK(cuStreamSynchronize(player->stream));
    OK(cuGraphExecDestroy(exec));
    OK(cuGraphDestroy(graph));
    return result;
}

static CUresult create(struct player *player, struct item *item)
{
    size_t pitch, bytes = item->bytes;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUDA_ARRAY3D_DESCRIPTOR shape = {256, bytes / 4096 + 1, 0, CU_AD_FORMAT_FLOAT, 4, 0};
    switch (item->kind) {
    case LINEAR:
        return cuMemAlloc(&item->address, bytes);
    case PITCHED:
        return cuMemAllocPitch(&item->address, &pitch, 1 + pick(player, 900), bytes / 999 + 1, 4);
    case MANAGED:
        return cuMemAllocManaged(&item->address, bytes, CU_MEM_ATTACH_GLOBAL);
    case ORDERED:
        return cuMemAllocAsync(&item->address, bytes, player->stream);
    case PER_THREAD:
        return cuMemAllocAsync_ptsz(&item->address, bytes, NULL);
    case POOLED:
        return cuMemAllocFromPoolAsync(&item->address, bytes, player->pool, player->stream);
    case HANDLE:
        item->bytes = (bytes / (2 * MIB) + 1) * 2 * MIB;
        item->references = 1;
        return cuMemCreate(&item->handle, item->bytes, &properties, 0);
    case ARRAY:
        return cuArray3DCreate(&item->array, &shape);
    case MIPMAP:
        return cuMipmappedArrayCreate(&item->mipmap, &shape, 3);
    default:
        return launch_graph(player, item);
    }
}

/* One random step in a handle's life, which ends when it has no reference and no mapping. */
static void step_handle(struct player *player, struct item *item)
{
    size_t choice = pick(player, 4);
    if (choice == 0 && !item->mapped) {
        OK(cuMemAddressReserve(&item->address, item->bytes, 0, 0, 0));
        OK(cuMemMap(item->address, item->bytes, 0, item->handle, 0));
        item->mapped = true;
    } else if (choice == 1 && item->mapped) {
        OK(cuMemRetainAllocationHandle(&item->handle, (void *)(item->address + item->bytes / 2)));
        item->references++;
    } else if (item->mapped && (choice == 2 || !item->references)) {
        OK(cuMemUnmap(item->address, item->bytes));
        OK(cuMemAddressFree(item->address, item->bytes));
        item->mapped = false;
    } else {
        OK(cuMemRelease(item->handle));
        item->references--;
    }
    item->live = item->mapped || item->references;
}

static void destroy(struct player *player, struct item *item)
{
    item->live = false;
    if (item->kind == HANDLE)
        step_handle(player, item);
    else if (item->kind == ARRAY)
        OK(cuArrayDestroy(item->array));
    else if (item->kind == MIPMAP)
        OK(cuMipmappedArrayDestroy(item->mipmap));
    else if (item->kind == MANAGED || pick(player, 2))
        OK(cuMemFree(item->address));
    else if (item->kind == PER_THREAD)
        OK(cuMemFreeAsync_ptsz(item->address, NULL));
    else
        OK(cuMemFreeAsync(item->address, player->stream));
}

static void open_context(struct player *player)
{
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate(&player->context, NULL, 0, 0));
#else
    OK(cuCtxCreate(&player->context, 0, 0));
#endif
    OK(cuStreamCreate(&player->stream, CU_STREAM_NON_BLOCKING));
}

static void open_pool(struct player *player)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    cuuint64_t threshold = pick(player, 2) ? UINT64_MAX : 0;
    OK(cuMemPoolCreate(&player->pool, &properties));
    OK(cuMemPoolSetAttribute(player->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
}

static void replace_context(struct player *player)
{
    OK(cuCtxSynchronize());
    OK(cuCtxDestroy(player->context));
    for (struct item *item = player->items; item < player->items + SLOTS; item++)
        if (item->kind <= MANAGED || item->kind == ARRAY || item->kind == MIPMAP)
            item->live = false;
    open_context(player);
}

static void play_one(struct player *player)
{
    struct item *item = &player->items[pick(player, SLOTS)];
    size_t choice = pick(player, 100);
    if (choice == 0) {
        replace_context(player);
    } else if (choice == 1) {
        OK(cuMemPoolDestroy(player->pool));
        open_pool(player);
    } else if (choice < 4) {
        OK(cuMemPoolTrimTo(player->pool, 0));
    } else if (choice < 6) {
        OK(cuDeviceGraphMemTrim(0));
    } else if (choice < 10) {
        OK(cuStreamSynchronize(player->stream));
    } else if (item->live) {
        destroy(player, item);
    } else {
        *item = (struct item){.kind = (enum kind)pick(player, KINDS)};
        item->bytes = 1 + pick(player, pick(player, 2) ? MIB : 96 * MIB);
        CUresult result = create(player, item);
        EXPECT(result == CUDA_SUCCESS || result == CUDA_ERROR_OUT_OF_MEMORY);
        item->live = result == CUDA_SUCCESS;
        atomic_fetch_add(item->live ? &granted[item->kind] : &refused, 1);
    }
}

static void compare_counts(int round)
{
    struct bsguard_usage usage;
    EXPECT(bsguard_get_usage(0, &usage) == BSGUARD_OK);
    if (usage.footprint_bytes != bssim_held_bytes(0))
        fprintf(stderr, "round %d: the shim counts %llu bytes, and the simulator %llu\n", round,
                (unsigned long long)usage.footprint_bytes, (unsigned long long)bssim_held_bytes(0));
    EXPECT(usage.footprint_bytes == bssim_held_bytes(0));
}

static void *play(void *argument)
{
    struct player *player = argument;
    open_context(player);
    open_pool(player);
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < CALLS_PER_ROUND; i++)
            play_one(player);
        OK(cuCtxSynchronize());
        pthread_barrier_wait(&barrier);
        if (player == players)
            compare_counts(round);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3 && bssim_held_bytes);
    rounds = (int)strtol(argv[2], NULL, 10);
    OK(cuInit(0));
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (unsigned i = 0; i < THREADS; i++) {
        players[i].seed = (unsigned)strtoul(argv[1], NULL, 10) * THREADS + i;
        EXPECT(pthread_create(&threads[i], NULL, play, &players[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int kind = 0; kind < KINDS; kind++)
        EXPECT(granted[kind] > 0);
    EXPECT(refused > 0);
    puts("ok");
    return 0;
}
