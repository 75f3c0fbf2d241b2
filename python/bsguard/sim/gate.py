"""The calls of src/sim/libs/gate/gate.h, which keeps most operations from reaching Python."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_uint16, c_uint32, c_void_p

import torch

from . import driver
from .driver import bind

SHOWS_INSIDE, INSISTS, MAY_SKIP = 1, 2, 4
READ, WRITTEN, LIST = 1, 2, 4
RECORDS_NOTHING, RECORDS_ALL, RECORDS_TRAINING = range(3)

_library = ctypes.PyDLL("libbssim-gate.so")
_Drop = ctypes.CFUNCTYPE(None, c_void_p)


class Settings(ctypes.Structure):
    _fields_ = [
        ("has_captured", c_void_p),
        ("progress", c_void_p),
        ("drop", _Drop),
        ("recording", c_uint32),
    ]


settings = Settings.in_dll(_library, "bssim_gate_settings")
progress = getattr(ctypes.PyDLL(None), "bsguard_torch_progress", None)
hold = bind(_library, "bssim_gate_hold", None, c_void_p, c_bool)
prepare = bind(_library, "bssim_gate_prepare", None, c_uint32, c_char_p, c_char_p)
insert = bind(_library, "bssim_gate_insert", None, c_uint32, c_uint32, c_char_p, *[c_uint32] * 2)
_outer = bind(_library, "bssim_gate_outer", c_void_p)
_open = bind(_library, "bssim_gate_open", c_bool, c_void_p, c_uint16, c_void_p, c_void_p)


def outer_number() -> c_uint32:
    """This thread's, which both sides read and set."""
    return c_uint32.from_address(_outer())


def start(drop: Callable[[int], None]) -> bool:
    """Whether this PyTorch is laid out as the gate expects."""
    settings.has_captured = ctypes.addressof(driver.signal) + driver.Signal.has_captured.offset
    settings.progress = ctypes.cast(progress or 0, c_void_p)
    settings.drop = _Drop(drop)
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        sample = torch.empty(1, device="cpu")
    library, key = ctypes.CDLL(torch._C.__file__)._handle, int(torch._C.DispatchKey.CUDA)
    is_wanted = os.environ.get("BSSIM_GATE") != "0"
    return is_wanted and _open(library, key, sample._cdata, torch._C._storage_address(sample))
