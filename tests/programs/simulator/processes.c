/* Looking functions up, and sharing a card between threads and processes. */
#include "rules.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void lookups_give_the_newest_variant_that_the_version_allows(void)
{
    static const struct {
        const char *name;
        int version, flags;
        const char *symbol;
    } rows[] = {
        {"cuMemAlloc", 2000, 0, "cuMemAlloc"},
        {"cuMemAlloc", 3020, 2, "cuMemAlloc_v2"},
        {"cuCtxCreate", 11030, 0, "cuCtxCreate_v2"},
        {"cuCtxCreate", 12000, 0, "cuCtxCreate_v3"},
        {"cuDevicePrimaryCtxRelease", 7000, 0, "cuDevicePrimaryCtxRelease"},
        {"cuDevicePrimaryCtxRelease", 11000, 0, "cuDevicePrimaryCtxRelease_v2"},
        {"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
        {"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
        {"cuMemAllocAsync", 12000, 1, "cuMemAllocAsync"},
        {"cuMemAllocAsync", 12000, 2, "cuMemAllocAsync_ptsz"},
        {"cuMemcpyHtoD", 12000, 2, "cuMemcpyHtoD_v2_ptds"},
        {"cuTexRefCreate", 12000, 0, "cuTexRefCreate"},
    };
    void *function;
    CUdriverProcAddressQueryResult status;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        OK(cuGetProcAddress(rows[i].name, &function, rows[i].version, rows[i].flags, &status));
        expect(function && function == dlsym(RTLD_DEFAULT, rows[i].symbol), rows[i].symbol,
               __FILE__, __LINE__);
    }
    EXPECT(dlsym(RTLD_DEFAULT, "cuCtxDestroy") != dlsym(RTLD_DEFAULT, "cuCtxDestroy_v2"));
    OK(cuGetProcAddress("cuMemAllocAsync", &function, 11010, 0, &status));
    EXPECT(!function && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    OK(cuGetProcAddress("", &function, 12000, 0, &status));
    EXPECT(!function && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    FAILS(INVALID_VALUE, cuGetProcAddress("cuInit", &function, 99000, 0, &status));
}

static void *churn(void *unused)
{
    start();
    CUstream stream = new_stream(0);
    for (size_t i = 1; i <= 2000; i++) {
        CUdeviceptr pooled, linear = allocate(i * 1000);
        OK(cuMemAllocAsync(&pooled, i * 1000, stream));
        OK(cuMemFree(linear));
        OK(cuMemFreeAsync(pooled, stream));
        OK(cuStreamSynchronize(stream));
    }
    return unused;
}

static void threads_leave_nothing_behind(void)
{
    pthread_t threads[4];
    start();
    for (int i = 0; i < 4; i++)
        EXPECT(!pthread_create(&threads[i], NULL, churn, NULL));
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    uint64_t (*calls)(const char *) =
        (uint64_t(*)(const char *))dlsym(RTLD_DEFAULT, "bssim_call_count");
    EXPECT_ABOUT(0);
    EXPECT(!calls || (calls("cuMemAlloc") == 8000 && calls("cuMemFree_v2") == 8000));
    EXPECT(calls || !has_counts());
}

static void a_child_forked_after_initialising_cannot_use_the_driver(void)
{
    int status;
    start();
    CUdeviceptr address = allocate(8 * MIB);
    pid_t child = fork();
    if (!child)
        _exit(cuInit(0) != CUDA_ERROR_NOT_INITIALIZED ||
              cuMemFree(address) != CUDA_ERROR_NOT_INITIALIZED);
    EXPECT(waitpid(child, &status, 0) == child && status == 0 && used_bytes() == 8 * MIB);
}

struct neighbour {
    pid_t pid;
    int pipe_ends[2];
};

/* A process that asks for memory, sends its IPC handle (all zero if refused) and waits to die. */
static struct neighbour start_neighbour(size_t bytes)
{
    struct neighbour neighbour;
    EXPECT(!pipe(neighbour.pipe_ends));
    neighbour.pid = fork();
    EXPECT(neighbour.pid >= 0);
    if (neighbour.pid)
        return neighbour;
    CUipcMemHandle handle = {0};
    CUdeviceptr address;
    alarm(120);
    start();
    if (!cuMemAlloc(&address, bytes))
        OK(cuIpcGetMemHandle(&handle, address));
    EXPECT(write(neighbour.pipe_ends[1], &handle, sizeof handle) == sizeof handle);
    for (;;)
        pause();
}

static CUipcMemHandle handle_from(struct neighbour neighbour)
{
    CUipcMemHandle handle;
    close(neighbour.pipe_ends[1]);
    EXPECT(read(neighbour.pipe_ends[0], &handle, sizeof handle) == sizeof handle);
    return handle;
}

static void end_neighbour(struct neighbour neighbour)
{
    kill(neighbour.pid, SIGKILL);
    waitpid(neighbour.pid, NULL, 0);
}

static void a_neighbours_memory_is_taken_until_it_dies(void)
{
    CUdeviceptr address;
    struct neighbour neighbour = start_neighbour(600 * MIB);
    handle_from(neighbour);
    start();
    FAILS(OUT_OF_MEMORY, cuMemAlloc(&address, 600 * MIB));
    EXPECT(count_of("bssim_card_held_bytes") == 600 * MIB && !count_of("bssim_held_bytes"));
    end_neighbour(neighbour);
    allocate(400 * MIB); /* would fit beside the dead one, which must not count in the peak */
    allocate(300 * MIB);
    EXPECT(count_of("bssim_card_peak_bytes") == 700 * MIB);
}

static void outlive_a_neighbour(const char *linger_ms)
{
    setenv("BSSIM_LINGER_MS", linger_ms, 1);
    struct neighbour neighbour = start_neighbour(600 * MIB);
    handle_from(neighbour);
    start();
    end_neighbour(neighbour);
}

static void a_dead_neighbours_memory_can_linger(void)
{
    outlive_a_neighbour("600000");
    EXPECT(used_bytes() == 600 * MIB && count_of("bssim_card_held_bytes") == 0);
}

static void lingering_memory_comes_back(void)
{
    outlive_a_neighbour("100");
    used_bytes(); /* the time counts from when the death is noticed */
    usleep(101000);
    EXPECT(used_bytes() == 0);
}

static void exactly_one_of_several_racing_processes_gets_the_last_memory(void)
{
    struct neighbour neighbours[6];
    int granted = 0;
    for (int i = 0; i < 6; i++)
        neighbours[i] = start_neighbour(600 * MIB);
    for (int i = 0; i < 6; i++)
        granted += handle_from(neighbours[i]).reserved[0] != 0;
    for (int i = 0; i < 6; i++)
        end_neighbour(neighbours[i]);
    EXPECT(granted == 1);
}

static void memory_opened_from_another_process_is_counted_once(void)
{
    CUdeviceptr first, second;
    struct neighbour neighbour = start_neighbour(64 * MIB);
    CUipcMemHandle handle = handle_from(neighbour);
    start();
    OK(cuIpcOpenMemHandle(&first, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuIpcOpenMemHandle(&second, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EXPECT(first == second && used_bytes() == 64 * MIB && !count_of("bssim_held_bytes"));
    FAILS(INVALID_VALUE, cuMemFree(first));
    OK(cuIpcCloseMemHandle(first));
    OK(cuIpcCloseMemHandle(first));
    FAILS(INVALID_VALUE, cuIpcCloseMemHandle(first));
    end_neighbour(neighbour);
}

const struct test_case process_cases[] = {
    CASE(lookups_give_the_newest_variant_that_the_version_allows),
    CASE(threads_leave_nothing_behind),
    CASE(a_child_forked_after_initialising_cannot_use_the_driver),
    SIM_CASE(a_neighbours_memory_is_taken_until_it_dies),
    SIM_CASE(a_dead_neighbours_memory_can_linger),
    SIM_CASE(lingering_memory_comes_back),
    SIM_CASE(exactly_one_of_several_racing_processes_gets_the_last_memory),
    SIM_CASE(memory_opened_from_another_process_is_counted_once),
    {0},
};
