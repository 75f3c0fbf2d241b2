"""The functions of include/bsguard.h, in the guard that was preloaded into this process."""

from __future__ import annotations

import ctypes
import functools
from typing import NamedTuple

from ._errors import Error, NotGuardedError

OK, ABSENT, NO_DEVICE, INVALID, BUSY = range(5)
CURRENT_DEVICE, EVERY_DEVICE = -1, -2
NO_LIMIT = (1 << 64) - 1


class Counts(NamedTuple):
    """What became of this process's requests so far."""

    allocations: int
    refusals: int
    driver_refusals: int
    injected: int


@functools.cache
def _process() -> ctypes.CDLL:
    return ctypes.CDLL(None)


@functools.cache
def is_loaded() -> bool:
    return hasattr(_process(), "bsguard_get_usage")


def require(what: str) -> None:
    if not is_loaded():
        raise NotGuardedError(
            f"{what} needs the guard, which is not loaded; start Python with "
            "`bsguard run -- python ...`, and add `--sim t4-16g` if there is no GPU"
        )


def call(name: str, *arguments: object) -> int:
    """Returns OK, NO_DEVICE or INVALID."""
    function = getattr(_process(), f"bsguard_{name}", None)
    if function is None:
        raise Error(
            f"the guard in this process is older than this package, and lacks bsguard_{name}; "
            "start Python with the package's own command, `python -m bsguard run`"
        )
    result: int = function(*arguments)
    if result == BUSY:
        raise Error(f"bsguard_{name} was called from inside a CUDA call")
    return result


def counts() -> Counts:
    fields = (ctypes.c_uint64 * len(Counts._fields))()
    call("get_counts", fields)
    return Counts(*fields)


def ordinal(device: int) -> int:
    """ctypes would cut a large number short, and some negative ones have a meaning."""
    if isinstance(device, bool) or not isinstance(device, int):
        raise TypeError(f"a device is a CUDA ordinal such as 0, not {device!r}")
    if not 0 <= device < 1 << 31:
        raise ValueError(f"{device} is not a CUDA ordinal")
    return device
