#include "sim/model/device.h"

#include "sim/base/clock.h"
#include "sim/base/files.h"
#include "sim/base/lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* How far the host may run ahead before a launch blocks. */
enum {
    QUEUED_KERNELS = 1024
};

/* Location types that not every toolkit has. */
enum {
    LOCATION_LAST_ON_HOST = 4,
    LOCATION_LOCALITY_DOMAIN = 6, /* part of the device in the id's first byte */
};

static struct {
    int card;
    uint64_t idle_ns;
} devices[SIM_MAX_CARDS];
static int visible_count;
static struct vram *_Atomic vram;
static struct vram_slot *slot;
static _Atomic bool started, ready, forked;
static void (*reclaim)(CUdevice device);

/* An index, or a prefix of exactly one UUID. -1 for anything else. */
static int card_named(const char *name, size_t length)
{
    int count = settings_get()->card_count, found = -1;
    if (strncmp(name, "GPU-", 4) != 0) {
        char *end;
        long index = strtol(name, &end, 10);
        return end > name && index >= 0 && index < count ? (int)index : -1;
    }
    for (int card = 0; card < count; card++) {
        char uuid[41];
        settings_card_uuid_text(card, uuid);
        if (strncasecmp(uuid, name, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = card;
    }
    return found;
}

/* The list ends at its first invalid entry; naming a card twice is an error. */
static CUresult choose_visible(const char *list)
{
    visible_count = 0;
    for (; !list && visible_count < settings_get()->card_count; visible_count++)
        devices[visible_count].card = visible_count;
    while (list) {
        list += strspn(list, " ");
        size_t length = strcspn(list, ",");
        int card = card_named(list, length);
        if (card < 0)
            break;
        if (device_of_card(card) >= 0)
            return CUDA_ERROR_INVALID_DEVICE;
        devices[visible_count++].card = card;
        list = list[length] ? list + length + 1 : NULL;
    }
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

/* As on a real driver, CUDA is unusable in a child forked after cuInit. The child never looks at
 * the driver's state, so the fork need not wait for the lock, which could deadlock against another
 * library's fork handler. */
static void in_fork_child(void)
{
    lock_after_fork();
    forked = started;
    ready = false;
    vram_after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, in_fork_child);
}

CUresult device_init(void (*when_full)(CUdevice device))
{
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (ready)
        return CUDA_SUCCESS;
    started = true;
    reclaim = when_full;
    TRY(choose_visible(getenv("CUDA_VISIBLE_DEVICES")));
    vram = vram_open();
    slot = vram_join(vram);
    ready = true;
    return CUDA_SUCCESS;
}

bool device_is_ready(void)
{
    return ready;
}

int device_count(void)
{
    return visible_count;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult device_at(const CUmemLocation *location, CUdevice *device)
{
    REQUIRE(location && location->type != CU_MEM_LOCATION_TYPE_INVALID);
    unsigned type = location->type;
    *device = type == CU_MEM_LOCATION_TYPE_DEVICE ? location->id
              : type == LOCATION_LOCALITY_DOMAIN  ? *(const unsigned char *)&location->id
                                                  : DEVICE_HOST;
    if (type == CU_MEM_LOCATION_TYPE_DEVICE || type == LOCATION_LOCALITY_DOMAIN)
        return device_check(*device);
    REQUIRE(type <= LOCATION_LAST_ON_HOST);
    return CUDA_SUCCESS;
}

int device_card(CUdevice device)
{
    return devices[device].card;
}

CUdevice device_of_card(int card)
{
    for (CUdevice device = 0; device < visible_count; device++)
        if (devices[device].card == card)
            return device;
    return -1;
}

CUresult device_take(CUdevice device, enum vram_use use, uint64_t bytes)
{
    if (device == DEVICE_HOST || vram_take(vram, slot, device_card(device), use, bytes))
        return CUDA_SUCCESS;
    reclaim(device);
    return vram_take(vram, slot, device_card(device), use, bytes) ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_OUT_OF_MEMORY;
}

void device_give(CUdevice device, enum vram_use use, uint64_t bytes)
{
    if (device != DEVICE_HOST && bytes)
        vram_give(vram, slot, device_card(device), use, bytes);
}

/* A real context maps /dev/nvidia-uvm, by which other processes can tell that there is one. */
static void map_device_file(void)
{
    static bool is_mapped;
    int file = is_mapped ? -1 : files_open_in_memory("bssim-nvidia-uvm");
    if (file < 0)
        return;
    is_mapped = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0) != MAP_FAILED;
    close(file);
}

void device_count_context(CUdevice device, int change)
{
    map_device_file();
    slot->shares[device_card(device)].contexts += change;
}

void device_run(CUdevice device, uint64_t kernels)
{
    uint64_t kernel_ns = settings_get()->kernel_us * 1000;
    if (!kernel_ns)
        return;
    uint64_t start_ns = larger(devices[device].idle_ns, clock_now_ns());
    devices[device].idle_ns = start_ns + kernels * kernel_ns;
    lock_wait_until(start_ns - smaller(start_ns, QUEUED_KERNELS * kernel_ns));
}

uint64_t device_idle_ns(CUdevice device)
{
    return devices[device].idle_ns;
}

void device_wait(CUdevice device)
{
    lock_wait_until(device_idle_ns(device));
}

void device_call_host(CUdevice device, CUhostFn function, void *data)
{
    device_wait(device);
    lock_drop();
    function(data);
    lock_take();
}

/* The kernel's MemFree, which leaves out the page cache. */
static uint64_t host_free_bytes(void)
{
    char text[256] = "";
    int file = files_open("/proc/meminfo", O_RDONLY, 0);
    const char *field =
        file >= 0 && read(file, text, sizeof text - 1) > 0 ? strstr(text, "MemFree:") : NULL;
    if (file >= 0)
        close(file);
    return field ? strtoull(field + strlen("MemFree:"), NULL, 10) * 1024 : UINT64_MAX;
}

uint64_t device_free_bytes(CUdevice device)
{
    uint64_t total_bytes = settings_get()->memory_bytes;
    vram_reap(vram, slot);
    uint64_t used_bytes = vram_resident_bytes(vram, device_card(device));
    return smaller(total_bytes - smaller(used_bytes, total_bytes),
                   settings_get()->unified ? host_free_bytes() : UINT64_MAX);
}

uint64_t device_tally(CUdevice device, enum tally what)
{
    int card = device_card(device);
    vram_reap(vram, slot);
    return what == TALLY_OWN    ? slot->shares[card].held_bytes
           : what == TALLY_CARD ? vram_held_bytes(vram, card)
                                : vram->peak_bytes[card];
}

struct vram *device_vram(void)
{
    return vram;
}

const struct architecture *device_architecture(void)
{
    static const struct architecture table[] = {
        {120, 1536, 24, 100, 99, 96}, {100, 2048, 32, 228, 227, 126}, {90, 2048, 32, 228, 227, 50},
        {89, 1536, 24, 100, 99, 48},  {86, 1536, 16, 100, 99, 6},     {80, 2048, 32, 164, 163, 40},
        {75, 1024, 16, 64, 64, 4},    {70, 2048, 32, 96, 96, 6},      {0, 2048, 32, 64, 48, 4},
    };
    const struct architecture *row = table;
    while (row->capability > settings_get()->major * 10 + settings_get()->minor)
        row++;
    return row;
}
