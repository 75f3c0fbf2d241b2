"""Reading what this process holds, and marking its steps."""

from __future__ import annotations

import ctypes
import dataclasses

from . import _shim
from ._errors import NoDeviceError


@dataclasses.dataclass(frozen=True)
class Usage:
    """This process's use of one device."""

    requested_bytes: int  # its live requests to the driver, a framework's cache included
    peak_requested_bytes: int
    footprint_bytes: int  # what limits apply to: whole pages, pools' reserves and overhead
    peak_footprint_bytes: int
    limit_bytes: int | None  # the lowest that applies


def is_guarded() -> bool:
    """Whether the guard is loaded into this process, as under `bsguard run`."""
    return _shim.is_loaded()


def mark_step() -> None:
    """Tells `find` and traces where each training step is. With no guard it does nothing."""
    if _shim.is_loaded():
        _shim.call("mark_step")


def _read(ordinal: int) -> Usage | None:
    fields = (ctypes.c_uint64 * 5)()
    if _shim.call("get_usage", ordinal, fields) != _shim.OK:
        return None
    limit_bytes = None if fields[4] == _shim.NO_LIMIT else fields[4]
    return Usage(fields[0], fields[1], fields[2], fields[3], limit_bytes)


def every_usage() -> list[Usage]:
    """By ordinal. Empty until CUDA has started."""
    found: list[Usage] = []
    while one := _read(len(found)):
        found.append(one)
    return found


def no_such_device(device: int | None) -> NoDeviceError:
    count = len(every_usage())
    if not count:
        return NoDeviceError("CUDA has not started in this process, or sees no device")
    return NoDeviceError(f"there is no device {device}; this process sees {count}")


def usage(device: int | None = None) -> Usage:
    """The use of a CUDA ordinal; by default this thread's current device, or else device 0.

    Raises NotGuardedError with no guard, and NoDeviceError until CUDA has started."""
    _shim.require("bsguard.usage()")
    if device is None:
        found = _read(_shim.CURRENT_DEVICE) or _read(0)
    else:
        found = _read(_shim.ordinal(device))
    if not found:
        raise no_such_device(device)
    return found


def reset_peaks() -> None:
    """Lowers the peaks that usage() gives to the present values, on every device."""
    _shim.require("bsguard.reset_peaks()")
    for ordinal, _ in enumerate(every_usage()):
        _shim.call("reset_peaks", ordinal)
