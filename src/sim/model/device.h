/* The devices that this process can see, their memory, and their timelines. */
#pragma once

#include "sim/base/basics.h"
#include "sim/base/vram.h"

/* Stands for host memory wherever an ordinal says where memory lives. */
enum {
    DEVICE_HOST = -1
};

/* `when_full` gives back what it can before device_take's second and last try. */
CUresult device_init(void (*when_full)(CUdevice device));

/* True from cuInit on, but not in a child forked after it. */
bool device_is_ready(void);

int device_count(void);
CUresult device_check(CUdevice device);

/* The device, or DEVICE_HOST, that a location names. */
CUresult device_at(const CUmemLocation *location, CUdevice *device);

/* The card behind an ordinal, and the ordinal of a card (-1 if it is hidden). */
int device_card(CUdevice device);
CUdevice device_of_card(int card);

CUresult device_take(CUdevice device, enum vram_use use, uint64_t bytes);
void device_give(CUdevice device, enum vram_use use, uint64_t bytes);
void device_count_context(CUdevice device, int change);

enum tally {
    TALLY_OWN,
    TALLY_CARD,
    TALLY_PEAK
};

/* Both first take back the memory of processes that have died. */
uint64_t device_free_bytes(CUdevice device);
uint64_t device_tally(CUdevice device, enum tally what);

/* NULL before cuInit. */
struct vram *device_vram(void);

/* Occupies the device for as long as that many kernels take. May wait, like lock_wait_until. */
void device_run(CUdevice device, uint64_t kernels);

/* When all work given so far will be done; 0 if kernels take no time. */
uint64_t device_idle_ns(CUdevice device);
void device_wait(CUdevice device);

/* Waits for the device, then calls the function on this thread with the lock dropped. */
void device_call_host(CUdevice device, CUhostFn function, void *data);

/* The limits that depend on compute capability, from the CUDA C++ Programming Guide. */
struct architecture {
    int capability, sm_threads, sm_blocks, sm_shared_kib, block_shared_kib, l2_mib;
};

const struct architecture *device_architecture(void);
