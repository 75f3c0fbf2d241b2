"""A lower limit, or fault rules, for the length of a `with` block."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import warnings
from types import TracebackType

from . import _pytorch, _shim
from ._sizes import parse_size
from ._usage import every_usage, no_such_device

_CAUSE_BYTES = 1024


class _Block:
    _call = ""  # stays empty if the arguments were bad
    _was_entered = False

    def _begin(self) -> None:
        self._was_entered = True
        _shim.require(self._call)
        user = sys._getframe(1).f_back  # beyond __enter__
        _pytorch.collect_garbage(user and (user.f_code, user.f_lasti))
        _pytorch.empty_cache()

    def __del__(self) -> None:
        if self._call and not self._was_entered:
            message = f"{self._call} did nothing, because it was not used in a `with` statement"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


class Limit(_Block):
    """What limit() returns."""

    def __init__(self, size: int | str, device: int | None = None) -> None:
        self.limit_bytes = parse_size(size)
        self._device = _shim.EVERY_DEVICE if device is None else _shim.ordinal(device)
        self._call = f"bsguard.limit({size!r})"

    def __enter__(self) -> Limit:
        self._begin()
        self._check_device()
        _open_limits.append(self)
        try:
            if _apply_limits(self._device) != _shim.OK:
                raise no_such_device(self._device)
        except BaseException:
            _open_limits.remove(self)
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        _open_limits.remove(self)
        _apply_limits(self._device)
        if kind is None:
            self._check_device()  # CUDA may have started only inside the block

    def _check_device(self) -> None:
        if self._device != _shim.EVERY_DEVICE and 0 < len(every_usage()) <= self._device:
            raise no_such_device(self._device)


# Threads and generators can leave their blocks in any order.
_open_limits: list[Limit] = []
_applying = threading.RLock()


def _forget_lock() -> None:
    global _applying
    _applying = threading.RLock()


os.register_at_fork(after_in_child=_forget_lock)


def _apply_limits(device: int) -> int:
    # A finalizer or a signal handler can enter or leave a block on this very thread meanwhile.
    result, applied_bytes = _shim.OK, None
    with _applying:
        while (lowest_bytes := _lowest_limit(device)) != applied_bytes:
            result = _shim.call("set_temporary_limit", device, ctypes.c_uint64(lowest_bytes))
            applied_bytes = lowest_bytes
    return result


def _lowest_limit(device: int) -> int:
    sizes = (one.limit_bytes for one in _open_limits.copy() if one._device == device)
    return min(sizes, default=_shim.NO_LIMIT)


class Injection(_Block):
    """What inject() returns."""

    def __init__(self, rules: str, *, squeeze: bool = False) -> None:
        if not isinstance(rules, str):
            raise TypeError(f"fault rules are a string such as 'min-size=1G', not {rules!r}")
        if "\0" in rules:
            raise ValueError("fault rules cannot hold a zero byte")
        if squeeze:
            rules = ";".join(f"{rule},then=squeeze" for rule in rules.split(";") if rule.strip())
        self.rules = rules
        self._id = ctypes.c_uint64()  # 0 outside the block
        self._faults = ctypes.c_uint64()
        self._call = f"bsguard.inject({rules!r})"

    @property
    def faults(self) -> int:
        """How many requests the rules have failed, inside the block or after it."""
        if self._id.value:
            _shim.call("get_faults", self._id, ctypes.byref(self._faults))
        return self._faults.value

    def __enter__(self) -> Injection:
        if self._id.value:
            raise ValueError(f"{self._call} is already in use; call inject() again")
        self._begin()
        text = self.rules.encode(errors="surrogateescape")
        cause = ctypes.create_string_buffer(_CAUSE_BYTES)
        size = ctypes.c_size_t(len(cause))
        if _shim.call("add_rules", text, ctypes.byref(self._id), cause, size) != _shim.OK:
            raise ValueError(f"{self._call}: {cause.value.decode(errors='replace')}")
        return self

    def __exit__(self, *exception: object) -> None:
        removed, self._id = self._id, ctypes.c_uint64()
        _shim.call("remove_rules", removed, ctypes.byref(self._faults))


def limit(size: int | str, device: int | None = None) -> Limit:
    """`with limit("2G"):` holds this process's footprint to that size, on each device or on one.

    The footprint includes the context and whatever is held already. Every other limit still
    applies. CUDA need not have started. PyTorch's cache is emptied first. With no guard, entering
    raises NotGuardedError."""
    return Limit(size, device)


def inject(rules: str = "from=1", *, squeeze: bool = False) -> Injection:
    """`with inject("min-size=1G") as injection:` fails the requests that meet those fault rules.

    By default that is every request. `injection.faults` counts them. The rules count from the
    block's start, and those of enclosing blocks go on beside them. PyTorch's cache is emptied
    first. With no guard, entering raises NotGuardedError.

    With `squeeze`, memory stays short from a rule's first fault to the block's end: half of that
    request is free, and later ones fail only if they do not fit."""
    return Injection(rules, squeeze=squeeze)
