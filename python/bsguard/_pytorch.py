"""PyTorch's caching allocator, which stands between a program and the guard.

Nothing here imports PyTorch or starts CUDA: until the program has done both there is no cache."""

from __future__ import annotations

import gc
import sys
from typing import Any, NamedTuple


class Counts(NamedTuple):
    """What the allocator has done so far, on all devices."""

    tensors: int
    retries: int  # failed requests that it made again after emptying its cache
    errors: int  # those that it gave up on
    held_bytes: int  # in tensors, now


def _started() -> Any:
    torch: Any = sys.modules.get("torch")
    is_initialized = getattr(getattr(torch, "cuda", None), "is_initialized", None)
    # A suite for CPUs may have put a mock in its place.
    return torch if is_initialized and is_initialized() is True else None


def has_started() -> bool:
    return _started() is not None


def empty_cache() -> None:
    """A tensor that fits in a cached block makes no request, so no limit or rule would see it."""
    torch = _started()
    # Freeing memory would spoil a graph's capture.
    if torch and not torch.cuda.is_current_stream_capturing():
        torch.cuda.empty_cache()


# Where garbage was last collected, and the bytes of the tensors that were left.
_last_collection: tuple[object, int] | None = None


def collect_garbage(place: object = None) -> None:
    """Frees the tensors that only cycles keep, which takes a pass over all of Python's objects.

    A loop that comes round to its `place` again, and holds just what it held then, is spared it."""
    global _last_collection
    torch = _started()
    if not torch or torch.cuda.is_current_stream_capturing():
        return
    now = counts()
    if place is None or not now.tensors or _last_collection != (place, now.held_bytes):
        gc.collect()
        _last_collection = place, counts().held_bytes


def drop_workspaces() -> None:
    """cuBLAS's workspace stays for good, and pins the whole block that it was cut from.

    Call this only where no other thread uses the GPU, and once garbage has been collected."""
    torch = _started()
    clear = torch and getattr(torch._C, "_cuda_clearCublasWorkspaces", None)
    if not clear:
        return
    # A captured graph has the workspace's address. isinstance() would wake lazy proxies.
    if not any(issubclass(kind, torch.cuda.CUDAGraph) for kind in set(map(type, gc.get_objects()))):
        clear()


def counts() -> Counts:
    torch = _started()
    devices = range(torch.cuda.device_count() if torch else 0)
    try:
        stats = [torch.cuda.memory_stats(device) for device in devices]
    except RuntimeError:  # a pluggable allocator keeps none
        stats = []
    keys = [
        "allocation.all.allocated",
        "num_alloc_retries",
        "num_ooms",
        "allocated_bytes.all.current",
    ]
    return Counts(*(sum(one.get(key, 0) for one in stats) for key in keys))
