/* stress QUOTA_MIB KILLS SEED: 64 members of a group ask the simulator for whole pages, one in four
 * from a pool, and each is killed at a random moment and replaced. It prints what it saw as JSON,
 * and judges nothing.
 *
 * A member's own timer sends the SIGKILL, and the member is busy as the time nears. So most deaths
 * land at an arbitrary instruction of the shim, however few cores there are. */
#include <cuda.h>
#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE_BYTES (UINT64_C(2) << 20)
#define US_NS UINT64_C(1000)
#define SECOND_NS (1000000 * US_NS)
#define NEVER UINT64_MAX

enum {
    MEMBERS = 64,
    MOST_BLOCKS = 4,
    MOST_PAGES = 8,
    CALM_REQUESTS = 40,
    HANG_SECONDS = 120, /* with no member ending, after which SIGALRM ends the run */
};

struct member {
    _Atomic uint64_t held_bytes; /* the simulator's figure: raised late and lowered early */
    _Atomic uint64_t death_ns;
    atomic_bool in_call;
};

static struct board {
    struct member members[MEMBERS];
    _Atomic uint64_t lowerings, granted, pooled, refused, most_bytes, simulator_peak_bytes;
} * board;

static uint64_t longest_life_us = 400000;
static CUstream streams[2]; /* for a member that uses a pool */
static unsigned stream_count;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static uint64_t random_below(uint64_t bound)
{
    return (uint64_t)random() % bound;
}

static void raise_to(_Atomic uint64_t *most, uint64_t value)
{
    for (uint64_t old = *most; old < value && !atomic_compare_exchange_weak(most, &old, value);)
        continue;
}

static uint64_t simulator_bytes(const char *name)
{
    uint64_t (*count)(int) = (uint64_t(*)(int))dlsym(RTLD_DEFAULT, name);
    if (!count)
        errx(1, "this needs the simulator");
    return count(0);
}

/* The simulator's own total will not do while members die: the kernel ends a dying process's locks
 * one at a time, so for an instant it is dead to the ledger and alive to the simulator. Here it is
 * dead from the moment that its signal is due. */
static void note_total_of_the_living(void)
{
    uint64_t lowerings = board->lowerings, held[MEMBERS], sum = 0;
    for (int i = 0; i < MEMBERS; i++)
        held[i] = board->members[i].held_bytes;
    uint64_t read_ns = now_ns();
    for (int i = 0; i < MEMBERS; i++)
        sum += board->members[i].death_ns > read_ns ? held[i] : 0;
    if (lowerings ==
        board->lowerings) /* or else memory may have been counted as it changed hands */
        raise_to(&board->most_bytes, sum);
}

static void lower(struct member *member, uint64_t bytes)
{
    member->held_bytes -= bytes;
    board->lowerings++;
}

static void die_at(uint64_t death_ns)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {
        .it_value = {(time_t)(death_ns / SECOND_NS), (long)(death_ns % SECOND_NS)}};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) ||
        timer_settime(timer, TIMER_ABSTIME, &when, NULL))
        err(1, "timer");
}

static void start_cuda(void)
{
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        errx(1, "cannot start CUDA");
}

struct block {
    CUdeviceptr address;
    uint64_t bytes;
};

/* What one stream has freed the other cannot use yet, so the pool may grow with idle memory. */
static CUresult call_pool(struct block *block, uint64_t bytes)
{
    CUstream stream = streams[random_below(stream_count)];
    if (!block->bytes)
        return cuMemAllocAsync(&block->address, bytes, stream);
    return cuMemFreeAsync(block->address, stream)
               ?: (random_below(2) ? cuStreamSynchronize(stream) : CUDA_SUCCESS);
}

static void take_or_give(struct member *self, struct block *block)
{
    uint64_t old_bytes = block->bytes, bytes = (1 + random_below(MOST_PAGES)) * PAGE_BYTES;
    if (old_bytes || stream_count) /* any call may trim a pool */
        lower(self, stream_count ? self->held_bytes : old_bytes);
    self->in_call = true;
    CUresult result = stream_count ? call_pool(block, bytes)
                      : old_bytes  ? cuMemFree(block->address)
                                   : cuMemAlloc(&block->address, bytes);
    self->in_call = false;
    if (result && (old_bytes || result != CUDA_ERROR_OUT_OF_MEMORY))
        errx(1, "the driver returned %d", result);
    block->bytes = old_bytes || result ? 0 : bytes;
    board->refused += result != CUDA_SUCCESS;
    board->granted += block->bytes > 0;
    board->pooled += block->bytes && stream_count;
    if (!block->bytes && !stream_count)
        return;
    self->held_bytes = simulator_bytes("bssim_held_bytes");
    note_total_of_the_living();
}

static void be_member(struct member *self, bool mortal)
{
    /* Half have slow driver calls, to die in; one in eight dies while it is still joining. */
    stream_count = random_below(4) ? 0 : mortal ? 2 : 1;
    setenv("BSSIM_LATENCY_US", stream_count ? "3000" : random_below(2) ? "100" : "0", 1);
    if (mortal) {
        self->death_ns = now_ns() + US_NS * random_below(random_below(8) ? longest_life_us : 600);
        die_at(self->death_ns);
    }
    self->in_call = true;
    start_cuda();
    for (unsigned i = 0; i < stream_count; i++)
        if (cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING))
            errx(1, "cannot make a stream");
    struct block blocks[MOST_BLOCKS] = {0};
    for (int i = 0; mortal || i < CALM_REQUESTS; i++) {
        take_or_give(self, &blocks[random_below(MOST_BLOCKS)]);
        uint64_t wake_ns = now_ns() + US_NS * random_below(20000);
        uint64_t busy_ns = self->death_ns - 400 * US_NS;
        wake_ns = wake_ns < busy_ns ? wake_ns : busy_ns;
        if (wake_ns > now_ns())
            clock_nanosleep(
                CLOCK_MONOTONIC, TIMER_ABSTIME,
                &(struct timespec){(time_t)(wake_ns / SECOND_NS), (long)(wake_ns % SECOND_NS)},
                NULL);
    }
    for (int i = 0; i < MOST_BLOCKS; i++)
        if (blocks[i].bytes)
            take_or_give(self, &blocks[i]);
    lower(self, self->held_bytes);
    cuCtxSynchronize(); /* which empties the pool */
    raise_to(&board->simulator_peak_bytes, simulator_bytes("bssim_card_peak_bytes"));
    exit(0);
}

static pid_t spawn(struct member *member, bool mortal)
{
    lower(member, member->held_bytes);
    member->death_ns = NEVER;
    unsigned seed = (unsigned)random();
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0) {
        srandom(seed);
        be_member(member, mortal);
    }
    return child;
}

/* Runs so many members, 64 at a time. Returns how many ended inside a CUDA call. */
static long run_members(long count, bool mortal)
{
    pid_t pids[MEMBERS] = {0};
    long started = 0, in_call = 0;
    for (; started < MEMBERS && started < count; started++)
        pids[started] = spawn(&board->members[started], mortal);
    for (long ended = 0; ended < count; ended++) {
        alarm(HANG_SECONDS);
        int status, i = 0;
        pid_t child = wait(&status);
        if (status != (mortal ? SIGKILL : 0))
            errx(1, "a member ended with wait status %#x", status);
        while (i < MEMBERS - 1 && pids[i] != child)
            i++;
        in_call += board->members[i].in_call;
        pids[i] = started++ < count ? spawn(&board->members[i], mortal) : 0;
    }
    return in_call;
}

/* Where a start is slow, as under gVisor, short lives would never overlap enough to fill the quota.
 */
static void fit_lives_to_this_machine(void)
{
    uint64_t start_ns = now_ns();
    for (int i = 0; i < MEMBERS; i++) {
        if (fork() == 0) {
            start_cuda();
            exit(0);
        }
        wait(NULL);
    }
    uint64_t enough_us = 4 * (now_ns() - start_ns) / US_NS;
    longest_life_us = enough_us > longest_life_us ? enough_us : longest_life_us;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(1, "usage: stress QUOTA_MIB KILLS SEED");
    long kills = strtol(argv[2], NULL, 10);
    srandom((unsigned)strtoul(argv[3], NULL, 10));
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        err(1, "mmap");

    fit_lives_to_this_machine();
    run_members(MEMBERS, false);
    board->most_bytes = board->granted = board->pooled = board->refused = 0;
    long in_call = run_members(kills, true);

    CUdeviceptr all;
    start_cuda();
    bool all_is_back = !cuMemAlloc(&all, strtoul(argv[1], NULL, 10) << 20);
    printf("{\"kills\": %ld, \"kills_in_a_call\": %ld, \"granted\": %" PRIu64
           ", \"pooled\": %" PRIu64 ", \"refused\": %" PRIu64 ", \"most_bytes\": %" PRIu64
           ", \"calm_peak_bytes\": %" PRIu64 ", \"whole_quota_granted_after\": %s}\n",
           kills, in_call, board->granted, board->pooled, board->refused, board->most_bytes,
           board->simulator_peak_bytes, all_is_back ? "true" : "false");
    return 0;
}
