"""Notes saving and loading, keeps saving within a budget, and leaves an early checkpoint behind,
from which a resumed run still has training to do."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from typing import IO, Any

import torch

from . import trial
from .trial import around

# Writing a file takes nothing more of the card, so past this an empty one stands in for it.
MOST_BYTES = 2 << 30

_bytes_left = MOST_BYTES
_loads = 0
_firsts: dict[Any, IO[bytes]] = {}
_repeats: collections.Counter[Any] = collections.Counter()
_written: dict[str, Any] = {}


def bytes_in(value: Any, depth: int = 0) -> int:
    if isinstance(value, torch.Tensor):
        return int(value.numel() * value.element_size())
    if isinstance(value, torch.nn.Module):
        value = list(value.parameters())
    items = value.values() if isinstance(value, Mapping) else value
    if depth > 8 or not isinstance(value, (Mapping, list, tuple)):
        return 0
    return sum(bytes_in(item, depth + 1) for item in items)


def may_write(count: int) -> bool:
    global _bytes_left
    _bytes_left -= count
    has_room = count < shutil.disk_usage(tempfile.gettempdir()).free // 4
    if "run" not in trial.CHANGES or (
        has_room and (_bytes_left >= 0 or "trims" not in trial.CHANGES)
    ):
        return True
    _bytes_left += count
    trial.note_once("changed", "trims")
    return False


def place_of(path: str) -> Any:
    """The same for the file that the program saves in the same way at another step."""
    frame: Any = sys._getframe()
    lines = []
    while frame:
        lines.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    place = tuple(lines), re.sub(r"[\d.]+", "", os.path.basename(path))
    _repeats[place, trial.passes()] += 1
    return place, _repeats[place, trial.passes()]


def save_first_again(save: Any, value: Any, target: Any) -> None:
    is_path = isinstance(target, (str, os.PathLike))
    path = os.fspath(target) if is_path else ""
    place, count = place_of(path), bytes_in(value)
    if place in _firsts:
        trial.note_once("changed", "trims")
        if is_path and _written.get(path) == place and os.path.exists(path):
            return
    with open(path, "wb") if is_path else contextlib.nullcontext(target) as file:
        if not may_write(count):
            return
        if place not in _firsts:
            _firsts[place] = tempfile.TemporaryFile()
            save(_firsts[place])
        _firsts[place].seek(0)
        shutil.copyfileobj(_firsts[place], file, 1 << 20)
        _written[path] = place


def note_load(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    global _loads
    if not trial.passes():
        _loads += 1
        trial.note("loads", _loads)
    return original(*args, **kwargs)


def cover_torch(_: Any) -> None:
    around(torch, "load")(note_load)

    @around(torch, "save")
    def save(original: Any, obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
        # PyTorch itself pickles storages with this.
        if not trial.passes() or isinstance(obj, (torch.UntypedStorage, torch.TypedStorage)):
            return original(obj, f, *args, **kwargs)
        trial.note("saving", trial.passes())
        if "trims" in trial.CHANGES:
            save_first_again(lambda file: original(obj, file, *args, **kwargs), obj, f)
        else:
            original(obj if may_write(bytes_in(obj)) else {}, f, *args, **kwargs)


def cover_safetensors(module: Any) -> None:
    around(module, "load_file")(note_load)

    @around(module, "save_file")
    def save(original: Any, tensors: Any, /, *args: Any, **kwargs: Any) -> Any:
        if trial.passes():
            trial.note("saving", trial.passes())
            tensors = tensors if may_write(bytes_in(tensors)) else {}
        return original(tensors, *args, **kwargs)


def cover_distributed(module: Any) -> None:
    around(module, "load")(note_load)

    @around(module, "save")
    def save(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        trial.note("saving", trial.passes())
        return original(*args, **kwargs)
