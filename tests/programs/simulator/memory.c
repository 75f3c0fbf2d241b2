/* Linear, managed, mapped and array memory, and the contexts that own it. */
#include "rules.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static void calls_need_the_driver_and_a_context(void)
{
    CUdeviceptr address;
    FAILS(NOT_INITIALIZED, cuMemAlloc(&address, 1));
    OK(cuInit(0));
    FAILS(INVALID_CONTEXT, cuMemAlloc(&address, 1));
    start();
    FAILS(INVALID_VALUE, cuMemAlloc(&address, 0));
    FAILS(OUT_OF_MEMORY, cuMemAlloc(&address, SIZE_MAX));
    FAILS(INVALID_VALUE, cuMemFree(allocate(1024) + 512));
}

static void small_allocations_share_blocks_and_large_ones_take_pages(void)
{
    start();
    CUdeviceptr first = allocate(1), second = allocate(65), third = allocate(MIB);
    EXPECT(second == first + 512 && third == second + 512 && used_bytes() == 2 * MIB);
    CUdeviceptr large = allocate(2267136);
    EXPECT(large % (2 * MIB) == 0 && used_bytes() == 6 * MIB);
    OK(cuMemFree(first));
    OK(cuMemFree(third));
    EXPECT(used_bytes() == 6 * MIB);
    OK(cuMemFree(second));
    FAILS(INVALID_VALUE, cuMemFree(second));
    EXPECT(used_bytes() == 4 * MIB);

    size_t pitch_bytes;
    OK(cuMemAllocPitch(&first, &pitch_bytes, 16, 8192, 4));
    EXPECT(pitch_bytes == 512 && used_bytes() == 8 * MIB);
}

static void the_card_fills_to_its_last_pages(void)
{
    CUdeviceptr address;
    start();
    size_t bytes = CARD_BYTES - DRIVERS_OWN_BYTES - 2 * MIB;
    allocate(bytes);
    while (cuMemAlloc(&address, 4096) == CUDA_SUCCESS)
        bytes += 4096;
    FAILS(OUT_OF_MEMORY, cuMemAlloc(&address, 1));
    EXPECT(CARD_BYTES - bytes <= DRIVERS_OWN_BYTES);
    EXPECT_COUNT("bssim_card_peak_bytes", CARD_BYTES);
}

/* The pages that live allocations touch are counted here without the simulator's help. */
static void random_allocations_never_overlap_and_hold_the_pages_they_touch(void)
{
    enum {
        COUNT = 600
    };
    static struct {
        CUdeviceptr start;
        size_t bytes;
    } live[COUNT];
    unsigned seed = 1;
    start();
    for (int round = 0; round < 30000; round++) {
        int i = rand_r(&seed) % COUNT;
        OK(cuMemFree(live[i].start));
        live[i].bytes = 1 + rand_r(&seed) % (1 << (8 + rand_r(&seed) % 15));
        live[i].start = allocate(live[i].bytes);
    }
    size_t touched_bytes = 0;
    for (int i = 0; i < COUNT; i++) {
        bool first_in_page = true;
        for (int j = 0; j < i; j++) {
            EXPECT(live[i].start + live[i].bytes <= live[j].start ||
                   live[j].start + live[j].bytes <= live[i].start);
            first_in_page &= live[i].start >> 21 != live[j].start >> 21;
        }
        if (first_in_page)
            touched_bytes += (((live[i].bytes - 1) >> 21) + 1) << 21;
    }
    EXPECT(used_bytes() == touched_bytes);
    for (int i = 0; i < COUNT; i++)
        OK(cuMemFree(live[i].start));
    EXPECT(used_bytes() == 0);
}

static void bulk_device_memory_costs_the_host_nothing(void)
{
    struct rusage before, after;
    CUdeviceptr managed;
    start();
    getrusage(RUSAGE_SELF, &before);
    CUdeviceptr address = allocate(CARD_BYTES);
    OK(cuMemAllocManaged(&managed, CARD_BYTES, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemsetD8(address, 1, CARD_BYTES));
    OK(cuMemcpyDtoD(managed, address, CARD_BYTES));
    getrusage(RUSAGE_SELF, &after);
    EXPECT(after.ru_maxrss - before.ru_maxrss < 64 * 1024);
}

static void managed_memory_oversubscribes_and_the_host_can_use_it(void)
{
    CUdeviceptr address;
    int value = 0;
    start();
    OK(cuMemAllocManaged(&address, 2 * CARD_BYTES, CU_MEM_ATTACH_GLOBAL));
    EXPECT(used_bytes() == 0 && count_of("bssim_held_bytes") == 2 * CARD_BYTES);
    *(int *)address = 7;
    OK(cuMemcpyDtoH(&value, address, sizeof value));
    EXPECT(value == 7);
}

static void only_an_exact_upload_reads_back(void)
{
    int32_t up[2] = {5, 6}, down[4] = {9, 9, 9, 9};
    start();
    CUdeviceptr address = allocate(64);
    OK(cuMemcpyHtoD(address, up, sizeof up));
    OK(cuMemcpyDtoH(down, address, sizeof up));
    EXPECT(down[0] == 5 && down[1] == 6);
    OK(cuMemcpyDtoH(down, address, 4));
    EXPECT(down[0] == 0);

    OK(cuMemcpyDtoD(address + 16, address, sizeof up));
    OK(cuMemcpyDtoD(address + 24, address, sizeof up));
    OK(cuMemcpyDtoH(down, address + 16, sizeof down));
    EXPECT(down[0] == 5 && down[3] == 6);

    OK(cuMemsetD8(address + 7, 0, 1));
    OK(cuMemcpyDtoH(down, address, sizeof up));
    EXPECT(down[0] == 0);
    OK(cuMemFree(address));
    EXPECT(allocate(64) == address);
    OK(cuMemcpyDtoH(down, address + 16, sizeof up));
    EXPECT(down[0] == 0);
    FAILS(INVALID_VALUE, cuMemcpyHtoD(address + 60, up, sizeof up));
}

static void pointers_tell_their_kind(void)
{
    void *pinned;
    unsigned type;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    start();
    OK(cuMemAllocHost(&pinned, 4096));
    EXPECT(used_bytes() == 0);
    OK(cuPointerGetAttribute(&type, attribute, (CUdeviceptr)pinned + 100));
    EXPECT(type == CU_MEMORYTYPE_HOST);
    OK(cuPointerGetAttribute(&type, attribute, allocate(4096) + 100));
    EXPECT(type == CU_MEMORYTYPE_DEVICE);
    FAILS(INVALID_VALUE, cuPointerGetAttribute(&type, attribute, (CUdeviceptr)&type));
    OK(cuPointerGetAttributes(1, &attribute, (void *[]){&type}, (CUdeviceptr)&type));
    EXPECT(type == 0);
    FAILS(INVALID_VALUE, cuMemFree((CUdeviceptr)pinned));
    OK(cuMemFreeHost(pinned));
}

static void physical_memory_outlives_its_handle_while_mapped(void)
{
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    start();
    OK(cuMemAddressReserve(&address, 16 * MIB, 64 * MIB, 0, 0));
    EXPECT(address % (64 * MIB) == 0);
    for (int i = 0; i < 2; i++) {
        handle = create_physical(4 * MIB);
        OK(cuMemMap(address + i * (4 * MIB), 4 * MIB, 0, handle, 0));
        FAILS(INVALID_VALUE, cuMemMap(address, 4 * MIB, 0, handle, 0));
        OK(cuMemRelease(handle));
        FAILS(INVALID_VALUE, cuMemRelease(handle));
    }
    EXPECT(used_bytes() == 8 * MIB);
    FAILS(INVALID_VALUE, cuMemsetD8(address, 0, 8 * MIB));
    CUmemAccessDesc access = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemSetAccess(address, 8 * MIB, &access, 1));
    OK(cuMemsetD8(address, 0, 8 * MIB));

    OK(cuMemRetainAllocationHandle(&handle, (void *)(address + 1)));
    FAILS(INVALID_VALUE, cuMemUnmap(address, 2 * MIB));
    FAILS(INVALID_VALUE, cuMemAddressFree(address, 16 * MIB));
    OK(cuMemUnmap(address, 8 * MIB));
    EXPECT(used_bytes() == 4 * MIB);
    OK(cuMemRelease(handle));
    OK(try_physical(&handle, 2 * CARD_BYTES, CU_MEM_LOCATION_TYPE_HOST, false, false));
    EXPECT(used_bytes() == 0);
    OK(cuMemAddressFree(address, 16 * MIB));
}

static void memory_for_arrays_or_on_the_host_has_no_descriptor(void)
{
    CUmemGenericAllocationHandle handle;
    start();
    FAILS(INVALID_VALUE, try_physical(&handle, 4 * MIB, CU_MEM_LOCATION_TYPE_DEVICE, true, true));
    FAILS(INVALID_VALUE, try_physical(&handle, 4 * MIB, CU_MEM_LOCATION_TYPE_HOST, true, false));
    OK(try_physical(&handle, 4 * MIB, CU_MEM_LOCATION_TYPE_HOST_NUMA, true, false));
}

static void an_exported_descriptor_and_its_imports_keep_the_memory(void)
{
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    int file;
    start();
    CUmemGenericAllocationHandle handle = create_physical(4 * MIB);
    OK(cuMemExportToShareableHandle(&file, handle, type, 0));
    OK(cuMemRelease(handle));
    EXPECT(used_bytes() == 4 * MIB);
    OK(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)file, type));
    close(file);
    EXPECT(used_bytes() == 4 * MIB);
    OK(cuMemRelease(handle));
    EXPECT(used_bytes() == 0);
}

static void exported_descriptors_share_an_inode_and_end_apart(void)
{
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    int files[2];
    struct stat first, second;
    struct utsname system;
    start();
    for (size_t i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle handle = create_physical((i + 1) * 2 * MIB);
        OK(cuMemExportToShareableHandle(&files[i], handle, type, 0));
        OK(cuMemRelease(handle));
    }
    EXPECT(!fstat(files[0], &first) && !fstat(files[1], &second) && !uname(&system));
    /* gVisor gives each of the simulator's descriptors an inode of its own. */
    EXPECT(first.st_ino == second.st_ino || strcmp(system.release, "4.4.0") == 0);
    close(files[0]);
    EXPECT(used_bytes() == 4 * MIB);
}

static void arrays_take_memory_unless_it_is_deferred(void)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {2048, 2048, 0, CU_AD_FORMAT_FLOAT, 1, 0};
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs;
    CUmipmappedArray mipmap;
    CUarray array;
    start();
    OK(cuArray3DCreate(&array, &shape));
    EXPECT(used_bytes() == 16 * MIB);
    FAILS(INVALID_VALUE, cuArrayGetMemoryRequirements(&needs, array, 0));
    OK(cuArrayDestroy(array));
    OK(cuMipmappedArrayCreate(&mipmap, &shape, 99));
    EXPECT(used_bytes() == 22 * MIB);
    OK(cuMipmappedArrayGetLevel(&array, mipmap, 11));
    FAILS(INVALID_VALUE, cuMipmappedArrayGetLevel(&array, mipmap, 12));
    OK(cuMipmappedArrayDestroy(mipmap));

    shape.Flags = CUDA_ARRAY3D_DEFERRED_MAPPING;
    OK(cuArray3DCreate(&array, &shape));
    OK(cuArrayGetMemoryRequirements(&needs, array, 0));
    EXPECT(used_bytes() == 0 && needs.size == 16 * MIB);
    CUarrayMapInfo map = {
        .resource.array = array, .memOperationType = CU_MEM_OPERATION_TYPE_MAP, .deviceBitMask = 1};
    OK(try_physical(&map.memHandle.memHandle, needs.size, CU_MEM_LOCATION_TYPE_DEVICE, false,
                    true));
    OK(cuMemMapArrayAsync(&map, 1, NULL));
    OK(cuMemRelease(map.memHandle.memHandle));
    EXPECT(used_bytes() == 16 * MIB);
    OK(cuArrayDestroy(array));
    EXPECT(used_bytes() == 0);
}

static void a_reset_frees_linear_memory_but_not_pools_or_physical_memory(void)
{
    CUdeviceptr pooled;
    unsigned flags;
    int active;
    start();
    CUstream stream = new_stream(0);
    allocate(100 * MIB);
    create_physical(4 * MIB);
    OK(cuMemAllocAsync(&pooled, 32 * MIB, stream));
    OK(cuDevicePrimaryCtxReset(0));
    EXPECT_COUNT("bssim_held_bytes", 36 * MIB);
    FAILS(CONTEXT_IS_DESTROYED, cuMemAlloc(&pooled, 1));
    FAILS(CONTEXT_IS_DESTROYED, cuStreamSynchronize(stream));

    start(); /* the reset kept the first reference, so there are now two */
    allocate(100 * MIB);
    OK(cuDevicePrimaryCtxRelease(0));
    EXPECT(used_bytes() == 136 * MIB);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    EXPECT(!active);
    EXPECT_COUNT("bssim_held_bytes", 36 * MIB);
    FAILS(INVALID_CONTEXT, cuDevicePrimaryCtxRelease(0));
}

#if CUDA_VERSION >= 12040
static void a_green_context_holds_the_primary_one(void)
{
    CUdevResource sms;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    start();
    OK(cuDeviceGetDevResource(0, &sms, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevResourceGenerateDesc(&description, &sms, 1));
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuCtxFromGreenCtx(&context, green));
    OK(cuCtxSetCurrent(context));
    allocate(8 * MIB);
    OK(cuDevicePrimaryCtxRelease(0));
    EXPECT_ABOUT(8 * MIB);
    OK(cuGreenCtxDestroy(green));
    EXPECT_COUNT("bssim_held_bytes", 0);
}
#endif

static void contexts_modules_and_stacks_fill_the_card_as_overhead(void)
{
    CUlibrary library;
    CUkernel kernel;
    setenv("BSSIM_CONTEXT", "104857600", 1);
    setenv("BSSIM_MODULE", "2097152", 1);
    start();
    any_kernel();
    OK(cuLibraryLoadData(&library, "image", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "kernel"));
    EXPECT(used_bytes() == 102 * MIB);
    OK(launch((CUfunction)kernel, NULL));
    EXPECT(used_bytes() == 104 * MIB);
    OK(cuLibraryUnload(library));
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048)); /* 1 KiB more for 108 x 2048 threads */
    EXPECT(used_bytes() == (102 + 216) * MIB && count_of("bssim_held_bytes") == 0);
    FAILS(OUT_OF_MEMORY, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 8192));
    OK(cuDevicePrimaryCtxReset(0));
    start();
    EXPECT(used_bytes() == 100 * MIB);
}

const struct test_case memory_cases[] = {
    CASE(calls_need_the_driver_and_a_context),
    CASE(small_allocations_share_blocks_and_large_ones_take_pages),
    CASE(the_card_fills_to_its_last_pages),
    CASE(random_allocations_never_overlap_and_hold_the_pages_they_touch),
    SIM_CASE(bulk_device_memory_costs_the_host_nothing),
    SIM_CASE(managed_memory_oversubscribes_and_the_host_can_use_it),
    SIM_CASE(only_an_exact_upload_reads_back),
    CASE(pointers_tell_their_kind),
    CASE(physical_memory_outlives_its_handle_while_mapped),
    CASE(memory_for_arrays_or_on_the_host_has_no_descriptor),
    CASE(an_exported_descriptor_and_its_imports_keep_the_memory),
    CASE(exported_descriptors_share_an_inode_and_end_apart),
    CASE(arrays_take_memory_unless_it_is_deferred),
    CASE(a_reset_frees_linear_memory_but_not_pools_or_physical_memory),
#if CUDA_VERSION >= 12040
    CASE(a_green_context_holds_the_primary_one),
#endif
    SIM_CASE(contexts_modules_and_stacks_fill_the_card_as_overhead),
    {0},
};
