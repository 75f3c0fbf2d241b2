/* Stream-ordered memory. */
#include "rules.h"

static CUmemoryPool new_pool(CUmemLocationType location, cuuint64_t threshold_bytes)
{
    CUmemoryPool pool;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location.type = location};
    OK(cuMemPoolCreate(&pool, &properties));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold_bytes));
    return pool;
}

static CUdeviceptr from_pool(CUmemoryPool pool, size_t bytes, CUstream stream)
{
    CUdeviceptr address;
    OK(cuMemAllocFromPoolAsync(&address, bytes, pool, stream));
    return address;
}

static void a_pool_grows_in_steps_and_shrinks_to_its_threshold_at_a_synchronisation(void)
{
    cuuint64_t reserved_bytes, in_use_bytes;
    start();
    CUmemoryPool pool = new_pool(CU_MEM_LOCATION_TYPE_DEVICE, 64 * MIB);
    CUdeviceptr small = from_pool(pool, 1, NULL);
    EXPECT(used_bytes() == 32 * MIB);
    OK(cuMemFreeAsync(from_pool(pool, 100 * MIB, NULL), NULL));
    OK(cuMemFreeAsync(small, NULL)); /* after cuMemFree, driver 580 still counts it as in use */
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved_bytes));
    EXPECT(reserved_bytes == 128 * MIB);
    OK(cuCtxSynchronize());
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &in_use_bytes));
    EXPECT(used_bytes() == 64 * MIB && in_use_bytes == 0);
    OK(cuMemPoolTrimTo(pool, 1));
    EXPECT(used_bytes() == 32 * MIB);
}

static void a_free_serves_only_its_own_stream_until_the_host_has_seen_it(void)
{
    CUevent before, after;
    start();
    CUmemoryPool pool = new_pool(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    /* With these, a card reuses a free as soon as its own work has come that far. */
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, &(int){0}));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0}));
    CUstream mine = new_stream(0), other = new_stream(0);
    OK(cuEventCreate(&before, 0));
    OK(cuEventCreate(&after, 0));
    OK(cuEventRecord(before, mine));
    for (int i = 0; i < 3; i++)
        OK(cuMemFreeAsync(from_pool(pool, 64 * MIB, mine), mine));
    OK(cuEventRecord(after, mine));
    OK(cuMemPoolTrimTo(pool, 0));
    EXPECT_ABOUT(64 * MIB);
    from_pool(pool, 64 * MIB, other);
    OK(cuStreamSynchronize(other));
    OK(cuEventSynchronize(before));
    EXPECT_ABOUT(128 * MIB);
    OK(cuEventSynchronize(after));
    EXPECT_ABOUT(64 * MIB);
}

static void a_full_card_reuses_withheld_frees_and_takes_back_idle_memory(void)
{
    CUdeviceptr address;
    start();
    CUmemoryPool pool = new_pool(CU_MEM_LOCATION_TYPE_DEVICE, UINT64_MAX);
    CUstream first = new_stream(0), second = new_stream(0);
    OK(cuMemFreeAsync(from_pool(pool, 800 * MIB, first), first));
    OK(cuMemFreeAsync(from_pool(pool, 800 * MIB, second), second));
    FAILS(OUT_OF_MEMORY, cuMemAlloc(&address, 800 * MIB));
    OK(cuCtxSynchronize());
    EXPECT_ABOUT(800 * MIB);
    allocate(900 * MIB);
    FAILS(OUT_OF_MEMORY, cuMemAllocFromPoolAsync(&address, 200 * MIB, pool, first));
    EXPECT(used_bytes() >= 900 * MIB); /* an H100 kept as much of the pool as there was room for */
    EXPECT_COUNT("bssim_held_bytes", 900 * MIB);
}

static void a_destroyed_pool_waits_for_its_allocations(void)
{
    CUmemoryPool current, standard;
    start();
    CUmemoryPool pool = new_pool(CU_MEM_LOCATION_TYPE_DEVICE, UINT64_MAX);
    OK(cuDeviceSetMemPool(0, pool));
    CUdeviceptr address = from_pool(pool, 40 * MIB, NULL);
    OK(cuMemPoolDestroy(pool));
    FAILS(INVALID_VALUE, cuMemPoolTrimTo(pool, 0));
    OK(cuMemFreeAsync(address, NULL));
    EXPECT(used_bytes() == 64 * MIB);
    OK(cuStreamSynchronize(NULL));
    EXPECT(used_bytes() == 0);
    OK(cuDeviceGetMemPool(&current, 0));
    OK(cuDeviceGetDefaultMemPool(&standard, 0));
    EXPECT(current == standard);
    FAILS(INVALID_VALUE, cuMemPoolDestroy(standard));
}

static void a_host_pool_leaves_the_card_alone(void)
{
    start();
    *(char *)from_pool(new_pool(CU_MEM_LOCATION_TYPE_HOST, 0), 8 * MIB, NULL) = 1;
    EXPECT(used_bytes() == 0);
}

static void the_per_thread_forms_use_another_stream(void)
{
    CUresult (*free_per_thread)(CUdeviceptr, CUstream);
    CUdeviceptr address;
    start();
    OK(cuGetProcAddress("cuMemFreeAsync", (void **)&free_per_thread, 12000,
                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    OK(cuMemAllocAsync(&address, MIB, NULL));
    OK(free_per_thread(address, NULL));
    OK(cuStreamSynchronize(new_stream(0)));
    EXPECT_ABOUT(32 * MIB);
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    EXPECT_ABOUT(0);
}

const struct test_case pool_cases[] = {
    CASE(a_pool_grows_in_steps_and_shrinks_to_its_threshold_at_a_synchronisation),
    CASE(a_free_serves_only_its_own_stream_until_the_host_has_seen_it),
    CASE(a_full_card_reuses_withheld_frees_and_takes_back_idle_memory),
    CASE(a_destroyed_pool_waits_for_its_allocations),
    CASE(a_host_pool_leaves_the_card_alone),
    CASE(the_per_thread_forms_use_another_stream),
    {0},
};
