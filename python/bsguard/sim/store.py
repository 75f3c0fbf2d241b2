"""The host's copies of small device storages, and how far each can be trusted.

A tensor is *unknown* if nothing is held for it. Otherwise its grade is EXACT or a sum of doubts.
Nothing here keeps a device tensor alive, since that would change the memory being measured.
"""

from __future__ import annotations

import functools
import mmap
import operator
import weakref
from collections.abc import Callable, Iterable
from typing import Optional

import torch
from torch import Tensor

from . import driver, gate

MIB = 1 << 20
# Integers and masks decide sizes. Floating-point numbers seldom do, and are most of the work.
MOST_INTEGER_BYTES = 64 * MIB
MOST_FLOAT_BYTES = MIB
MOST_HELD_BYTES = 512 * MIB
# From this size, malloc would leave holes that add up to several times what is held.
MAPPED_BYTES = 64 * 1024

EXACT = 0
GUESSED = 1  # computed with a stand-in for an unknown mask, or open to a kernel not followed
CHOSEN = 2  # computed from made-up integers, such as the token that argmax picked
COUNTED = 4  # a sum or maximum of either, which is what sizes are made of
STOPPING = 8  # a test of made-up integers joined with an exact one, as loops end on
FINITE = 16  # rests only on taking unknown numbers to be finite

Known = tuple[Tensor, int]
Later = Callable[[], Optional[Known]]

key_of = torch._C._storage_address
_graph_task = torch._C._current_graph_task_id


class Record:
    __slots__ = "size_bytes address stamp dtype owner grade data holes is_sparse later".split()

    def __init__(self, size_bytes: int, address: int, dtype: torch.dtype) -> None:
        self.size_bytes, self.address, self.dtype = size_bytes, address, dtype
        self.stamp: int = driver.signal.stamp
        self.owner: weakref.ref[torch.UntypedStorage] | None = None
        self.grade = EXACT
        self.data: Tensor | None = None  # bytes
        # Which elements of `dtype` are unknown; or, if it began sparse, which are known. Either way
        # most are zero, and take no memory.
        self.holes: Tensor | None = None
        self.is_sparse = False
        # In place of `data`, until it is needed: the tensor's shape and strides, and its source.
        self.later: tuple[torch.Size, tuple[int, ...], Later] | None = None


records: dict[int, Record] = {}
_held_bytes = 0


def all_doubts(grades: Iterable[int]) -> int:
    return functools.reduce(operator.or_, grades, EXACT)


def is_float(tensor: Tensor) -> bool:
    dtype: torch.dtype = tensor.dtype
    return bool(dtype.is_floating_point or dtype.is_complex)


def most_bytes(tensor: Tensor) -> int:
    return MOST_FLOAT_BYTES if is_float(tensor) else MOST_INTEGER_BYTES


def is_small(tensor: Tensor) -> bool:
    return bool(tensor.nbytes <= most_bytes(tensor))


def drop(key: int) -> None:
    global _held_bytes
    record = records.pop(key, None)
    if record is None:
        return
    gate.hold(key, False)
    if record.data is not None:
        _held_bytes -= record.data.numel()


def _zeros(size_bytes: int) -> Tensor:
    if size_bytes < MAPPED_BYTES:
        return torch.zeros(size_bytes, dtype=torch.uint8, device="cpu")
    return torch.frombuffer(mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE), dtype=torch.uint8)


def _allocate(record: Record) -> Tensor:
    global _held_bytes
    if _held_bytes + record.size_bytes > MOST_HELD_BYTES:
        _evict(record)
    old, record.data = record.data, _zeros(record.size_bytes)
    _held_bytes += record.size_bytes
    if old is not None:
        _held_bytes -= old.numel()
        record.data[: old.numel()] = old[: record.size_bytes]
    return record.data


def _evict(kept: Record) -> None:
    """Frees half the room. Weights go first, then the largest of the rest."""
    held = [item for item in list(records.items()) if item[1].data is not None]
    held.sort(key=lambda item: (not item[1].dtype.is_floating_point, -item[1].size_bytes))
    for key, record in held:
        if record is not kept and _held_bytes > MOST_HELD_BYTES // 2:
            drop(key)


def _address_of(tensor: Tensor) -> int:
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())


def _covers(tensor: Tensor, record: Record) -> bool:
    return bool(tensor.nbytes == record.size_bytes) and (
        tensor.is_contiguous() or 0 not in tensor.stride()
    )


def _may_own(tensor: Tensor) -> bool:
    """Autograd adds to a gradient in place only if its storage has never had a Python object."""
    return _graph_task() == -1 or not is_float(tensor)


def _own(record: Record, tensor: Tensor) -> None:
    key = key_of(tensor)
    record.owner = weakref.ref(tensor.untyped_storage(), lambda _: drop(key))


def _is_current(record: Record, tensor: Tensor) -> bool:
    """Catches up with a storage that has been resized, or has died and left its key to another."""
    if record.owner is None:
        if record.address != _address_of(tensor):
            return False
        if _may_own(tensor):
            _own(record, tensor)
            return bool(tensor.untyped_storage().nbytes() == record.size_bytes)
        return True
    storage = tensor.untyped_storage()
    if (storage.nbytes(), storage.data_ptr()) == (record.size_bytes, record.address):
        return True
    if not 0 < storage.nbytes() <= most_bytes(tensor) or record.holes is not None:
        return False
    if not _compute(record):
        return False
    record.size_bytes, record.address = storage.nbytes(), storage.data_ptr()
    record.stamp = driver.signal.stamp
    _allocate(record)
    return True


def _survives_other_kernels(record: Record) -> bool:
    stamp, record.stamp = record.stamp, driver.signal.stamp
    if stamp == record.stamp or not driver.was_touched(record.address, record.size_bytes, stamp):
        return True
    # Zeros were there to be filled in. Anything else was more likely read than written.
    if record.dtype.is_floating_point or not _compute(record):
        return False
    record.grade |= GUESSED
    return record.data is not None and bool(record.data.any())


def find(tensor: Tensor) -> Record | None:
    """Cheap: it computes nothing that was left for later."""
    key = key_of(tensor)
    record = records.get(key)
    if record is None or (_is_current(record, tensor) and _survives_other_kernels(record)):
        return record
    drop(key)
    return None


def _typed(data: Tensor, dtype: torch.dtype) -> Tensor:
    spare = data.numel() % dtype.itemsize
    return (data[:-spare] if spare else data).view(dtype)


def _laid_out(flat: Tensor, tensor: Tensor) -> Tensor:
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _view(data: Tensor, tensor: Tensor) -> Tensor:
    view = _laid_out(_typed(data, tensor.dtype), tensor)
    if tensor.is_conj():
        view = view.conj()
    return view._neg_view() if tensor.is_neg() else view


def _compute(record: Record) -> bool:
    if record.later is not None:
        (shape, strides, source), record.later = record.later, None
        known = source()
        if known is not None:
            _typed(_allocate(record), record.dtype).as_strided(shape, strides).copy_(known[0])
            record.grade |= known[1]
    return record.data is not None


def _has_holes(record: Record, tensor: Tensor) -> bool:
    if record.holes is None:
        return False
    is_alike = tensor.element_size() == record.dtype.itemsize
    marks = _laid_out(record.holes, tensor) if is_alike else record.holes
    return not marks.all() if record.is_sparse else bool(marks.any())


def read(tensor: Tensor) -> Known | None:
    """The values, as a view that the caller must not change, and their grade."""
    if not tensor.is_cuda:
        return tensor, EXACT
    if not tensor.numel():
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu"), EXACT
    record = find(tensor)
    if record is None or not _compute(record) or _has_holes(record, tensor):
        return None
    assert record.data is not None
    return _view(record.data, tensor), record.grade


def _start(tensor: Tensor) -> Record | None:
    """A new, empty record for the tensor's storage, if that is small."""
    drop(key_of(tensor))
    if not _may_own(tensor):
        size_bytes = 0 if tensor.storage_offset() else tensor.nbytes
    else:
        size_bytes = tensor.untyped_storage().nbytes()
    if not 0 < size_bytes <= most_bytes(tensor):
        return None
    record = Record(size_bytes, _address_of(tensor), tensor.dtype)
    if _may_own(tensor):
        _own(record, tensor)
    elif not _is_dense(tensor):
        return None
    gate.hold(key_of(tensor), True)
    records[key_of(tensor)] = record
    return record


def _is_dense(tensor: Tensor) -> bool:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return bool(last + 1 == tensor.numel())


def _mark_holes(record: Record, tensor: Tensor, is_hole: bool, elsewhere: bool) -> bool:
    if tensor.element_size() != record.dtype.itemsize:
        return False
    if record.holes is None:
        count = record.size_bytes // record.dtype.itemsize
        record.holes, record.is_sparse = _zeros(count).view(torch.bool), elsewhere
    _laid_out(record.holes, tensor).fill_(is_hole != record.is_sparse)
    return True


def write(tensor: Tensor, values: Tensor, grade: int) -> None:
    if not tensor.numel():
        return
    if not is_small(tensor):
        return forget(tensor)
    record = find(tensor)
    if record is None or _covers(tensor, record) or not _compute(record):
        record = _start(tensor)
        if record is None:
            return
        _allocate(record)
        if not _covers(tensor, record):
            _mark_holes(record, tensor, False, elsewhere=True)
    elif record.holes is not None and not _mark_holes(record, tensor, False, elsewhere=True):
        return drop(key_of(tensor))
    assert record.data is not None
    _view(record.data, tensor).copy_(values)
    record.grade |= grade


def write_later(tensor: Tensor, source: Later, grade: int = EXACT) -> None:
    """For values that are seldom read: new weights, zeroed state, the indices of a pooling."""
    if not tensor.numel() or not is_small(tensor):
        return forget(tensor)
    record = find(tensor)
    if record is None or _covers(tensor, record):
        record = _start(tensor)
        if record is None:
            return
        if _covers(tensor, record) and not (tensor.is_conj() or tensor.is_neg()):
            record.later, record.grade = (tensor.shape, tensor.stride(), source), grade
            return
    known = source()
    return forget(tensor) if known is None else write(tensor, *known)


def forget(tensor: Tensor) -> None:
    """A kernel has written something unknown there."""
    key = key_of(tensor)
    if key not in records or not tensor.numel():
        return
    record = None if is_float(tensor) else find(tensor)
    if (
        record is None
        or _covers(tensor, record)
        or not _compute(record)
        or not _mark_holes(record, tensor, True, elsewhere=False)
    ):
        drop(key)


def note_captured(tensor: Tensor) -> None:
    """A graph will write there whenever it is replayed."""
    if tensor.numel():
        drop(key_of(tensor))
        driver.graph_writes(tensor.data_ptr())
