/* The devices that this process can see, their memory, and their timelines. */
#pragma once

#include "sim/base/basics.h"
#include "sim/base/vram.h"

/* Stands for host memory wherever an ordinal says where memory lives. */
enum {
    DEVICE_HOST = -1
};

CUresult device_init(void);
CUresult device_check(CUdevice device);

/* The device, or DEVICE_HOST, that a location names. */
CUresult device_at(const CUmemLocation *location, CUdevice *device);

/* The card behind an ordinal, and the ordinal of a card (-1 if it is hidden). */
int device_card(CUdevice device);
CUdevice device_of_card(int card);

CUresult device_take(CUdevice device, enum vram_use use, uint64_t bytes);
void device_give(CUdevice device, enum vram_use use, uint64_t bytes);
void device_count_context(CUdevice device, int change);

/* Occupies the device for as long as that many kernels take. May wait, like entry_wait_until. */
void device_run(CUdevice device, uint64_t kernels);

/* When all work given so far will be done; 0 if kernels take no time. */
uint64_t device_idle_ns(CUdevice device);

/* The simulator's own counts, for tests. */
EXPORT uint64_t bssim_held_bytes(int ordinal);
EXPORT uint64_t bssim_card_held_bytes(int ordinal);
EXPORT uint64_t bssim_card_peak_bytes(int ordinal);

/* `name` is one exported symbol, or a base name, which counts all its variants. */
EXPORT uint64_t bssim_call_count(const char *name);

/* How the simulated NVML sees this process's memory when there is no BSSIM_DIR. */
EXPORT struct vram *bssim_board(void);
