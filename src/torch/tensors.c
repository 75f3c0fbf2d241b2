#include "torch/tensors.h"

#include "common/lock.h"
#include "torch/ring.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

/* A cache line each, since DataParallel gives each device a thread. */
static struct device {
    alignas(64) struct lock lock;
    atomic_bool is_used;
    uint64_t tensors, live_bytes;
    struct torch_span span;
} devices[TORCH_DEVICES];

static void end_span(struct torch_ring *ring, struct device *device, enum torch_span_end end)
{
    device->span.end = end;
    ring_add_span(ring, &device->span);
    device->span.floor_bytes = device->span.peak_bytes = device->live_bytes;
    device->span.largest_bytes = 0;
}

/* Each has one writer, who holds the device's lock. */
static void raise_peak(_Atomic uint64_t *peak_bytes, uint64_t bytes)
{
    if (bytes > atomic_load(peak_bytes))
        atomic_store(peak_bytes, bytes);
}

static void follow(struct torch_ring *ring, struct device *device, struct tensor_report report)
{
    struct torch_span *span = &device->span;
    if (!atomic_load(&device->is_used)) {
        span->device = (uint32_t)report.device;
        span->floor_bytes = report.live_bytes - (uint64_t)report.bytes;
        atomic_store(&device->is_used, true);
        atomic_fetch_or(&ring->sees, TORCH_SEES_TENSORS);
    }
    device->live_bytes = report.live_bytes;
    span->floor_bytes = MIN(span->floor_bytes, report.live_bytes);
    span->peak_bytes = MAX(span->peak_bytes, report.live_bytes);
    span->reserved_bytes = report.reserved_bytes;
    if (report.bytes <= 0)
        return;
    span->largest_bytes = MAX(span->largest_bytes, (uint64_t)report.bytes);
    raise_peak(&ring->live_peak_bytes[report.device], report.live_bytes);
    raise_peak(&ring->reserved_peak_bytes[report.device], report.reserved_bytes);
    atomic_fetch_add(&ring->tensors, 1);
    if (++device->tensors % TORCH_TICK_TENSORS == 0)
        end_span(ring, device, TORCH_TICK);
}

void tensors_note(struct tensor_report report)
{
    /* A forked child that only frees what it inherited is not using CUDA. */
    struct torch_ring *ring = report.bytes > 0 ? ring_start() : atomic_load(&ring_current);
    if (!ring || report.device < 0 || report.device >= TORCH_DEVICES)
        return;
    int saved_errno = errno;
    struct device *device = &devices[report.device];
    lock_take(&device->lock);
    follow(ring, device, report);
    lock_give(&device->lock);
    errno = saved_errno;
}

void tensors_end_spans(struct torch_ring *ring, enum torch_span_end end)
{
    int saved_errno = errno;
    for (struct device *device = devices; device < devices + TORCH_DEVICES; device++) {
        if (!atomic_load(&device->is_used))
            continue;
        lock_take(&device->lock);
        end_span(ring, device, end);
        lock_give(&device->lock);
    }
    errno = saved_errno;
}

void tensors_forget(void)
{
    memset(devices, 0, sizeof devices);
}
