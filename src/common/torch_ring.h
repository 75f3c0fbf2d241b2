/* The layout of a PyTorch ring: the file, one for each process, in which libbsguard-torch.so counts
 * passes, optimizer steps and tensors for the command.
 *
 * The library makes "torch-PID-NONCE" in the folder named by BSGUARD_TORCH when PyTorch first uses
 * CUDA, and sets `version` last. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define TORCH_RING_PREFIX "torch-"

enum {
    TORCH_RING_VERSION = 2,
    TORCH_RING_SPANS = 4096,
    TORCH_DEVICES = 32,
    TORCH_TICK_TENSORS = 64,
};

/* What this PyTorch lets the library see. A function whose signature has changed is not hooked. */
enum torch_sight {
    TORCH_SEES_TENSORS = 1,
    TORCH_SEES_OOMS = 2,
    TORCH_SEES_PASSES = 4,
    TORCH_SEES_STEPS = 8,
};

enum torch_span_end {
    TORCH_TICK,   /* the device has had TORCH_TICK_TENSORS more tensors */
    TORCH_PASS,   /* `backward_passes` rose; written for each device that has had a tensor */
    TORCH_UPDATE, /* `updates` rose; likewise */
};

/* One device's live tensor bytes since its previous span, the level at the start included. */
struct torch_span {
    _Atomic uint64_t number; /* 1 + its place in the sequence; 0 while it is being written */
    uint32_t end;            /* enum torch_span_end */
    uint32_t device;         /* the process's own ordinal */
    uint64_t floor_bytes, peak_bytes;
    uint64_t reserved_bytes; /* by the caching allocator, at the end */
    uint64_t largest_bytes;  /* of the tensors made in it */
};

struct torch_ring {
    _Atomic uint32_t version;
    uint32_t pid;
    _Atomic uint32_t sees; /* enum torch_sight */

    _Atomic uint64_t tensors;         /* made on any CUDA device */
    _Atomic uint64_t backward_passes; /* outermost ones that used the GPU, and returned */
    _Atomic uint64_t optimizer_steps; /* outermost ones that returned; in a backward pass, one */
    /* Those that were the first since a backward pass, so that two optimizers count once. */
    _Atomic uint64_t updates;

    /* Out-of-memory errors that reached the program. One that PyTorch itself catches, as when a
     * convolution falls back to an engine that needs less, is not counted. */
    _Atomic uint64_t ooms;
    _Atomic uint64_t first_oom_bytes, last_oom_bytes; /* asked for */
    _Atomic uint64_t last_oom_pass;                   /* `backward_passes` then */
    _Atomic uint64_t last_oom_launch;                 /* bsguard_trial_launches() then */
    /* What the allocator held and the request together, when it last threw one, caught or not. */
    _Atomic uint64_t wanted_bytes;

    _Atomic uint64_t live_peak_bytes[TORCH_DEVICES], reserved_peak_bytes[TORCH_DEVICES];

    _Atomic uint64_t span_count; /* raised before span N goes to spans[N % TORCH_RING_SPANS] */
    struct torch_span spans[TORCH_RING_SPANS];
};

/* The shim's side, for that library alone. Outside a trial the first gives 0 and the second does
 * nothing. */
uint64_t bsguard_trial_launches(void); /* kernels and graphs that this process has launched */
void bsguard_trial_mark_pass(void);    /* a backward pass was counted, so that it can be timed */
