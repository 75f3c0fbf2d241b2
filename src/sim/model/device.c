#include "sim/model/device.h"

#include "sim/api/entry.h"
#include "sim/base/files.h"
#include "sim/model/context.h"
#include "sim/model/physical.h"
#include "sim/model/pool.h"

#include <fcntl.h>
#include <stdio.h>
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
static int device_count;
static struct vram *_Atomic vram;
static struct vram_slot *slot;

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
    device_count = 0;
    for (; !list && device_count < settings_get()->card_count; device_count++)
        devices[device_count].card = device_count;
    while (list) {
        list += strspn(list, " ");
        size_t length = strcspn(list, ",");
        int card = card_named(list, length);
        if (card < 0)
            break;
        if (device_of_card(card) >= 0)
            return CUDA_ERROR_INVALID_DEVICE;
        devices[device_count++].card = card;
        list = list[length] ? list + length + 1 : NULL;
    }
    return device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult device_init(void)
{
    TRY(choose_visible(getenv("CUDA_VISIBLE_DEVICES")));
    vram = vram_open();
    slot = vram_join(vram);
    return CUDA_SUCCESS;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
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
    for (CUdevice device = 0; device < device_count; device++)
        if (devices[device].card == card)
            return device;
    return -1;
}

CUresult device_take(CUdevice device, enum vram_use use, uint64_t bytes)
{
    if (device == DEVICE_HOST || vram_take(vram, slot, device_card(device), use, bytes))
        return CUDA_SUCCESS;
    physical_collect();
    pool_release_idle(device);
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
    uint64_t start_ns = larger(devices[device].idle_ns, settings_now_ns());
    devices[device].idle_ns = start_ns + kernels * kernel_ns;
    entry_wait_until(start_ns - smaller(start_ns, QUEUED_KERNELS * kernel_ns));
}

uint64_t device_idle_ns(CUdevice device)
{
    return devices[device].idle_ns;
}

/* Brings the counts up to date with what other processes have let go of. */
static void refresh(void)
{
    physical_collect();
    vram_reap(vram, slot);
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

CUresult sim_cuMemGetInfo_v2(size_t *free, size_t *total)
{
    uint64_t total_bytes = settings_get()->memory_bytes;
    refresh();
    uint64_t used_bytes = vram_resident_bytes(vram, device_card(context_current()->device));
    if (free)
        *free = smaller(total_bytes - smaller(used_bytes, total_bytes),
                        settings_get()->unified ? host_free_bytes() : UINT64_MAX);
    if (total)
        *total = total_bytes;
    return CUDA_SUCCESS;
}

enum count {
    COUNT_OWN,
    COUNT_CARD,
    COUNT_PEAK
};

/* Before cuInit there are no ordinals, and nothing is known. */
static uint64_t count_bytes(enum count count, CUdevice device)
{
    uint64_t bytes = 0;
    entry_lock();
    if (entry_is_ready() && !device_check(device)) {
        int card = device_card(device);
        refresh();
        bytes = count == COUNT_OWN    ? slot->shares[card].held_bytes
                : count == COUNT_CARD ? vram_held_bytes(vram, card)
                                      : vram->peak_bytes[card];
    }
    entry_unlock();
    return bytes;
}

uint64_t bssim_held_bytes(int ordinal)
{
    return count_bytes(COUNT_OWN, ordinal);
}

uint64_t bssim_card_held_bytes(int ordinal)
{
    return count_bytes(COUNT_CARD, ordinal);
}

uint64_t bssim_card_peak_bytes(int ordinal)
{
    return count_bytes(COUNT_PEAK, ordinal);
}

uint64_t bssim_call_count(const char *name)
{
    uint64_t calls = 0;
    for (unsigned i = 0; i < entry_count; i++)
        if (!strcmp(entries[i].symbol, name) || !strcmp(entries[i].base_name, name))
            calls += entry_calls[i];
    return calls;
}

struct vram *bssim_board(void)
{
    return vram;
}

CUresult sim_cuDeviceGetCount(int *count)
{
    return PUT(count, device_count);
}
