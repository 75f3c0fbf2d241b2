"""What the command asks of this trial, and the notes in which it hears what was done."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any

_changes, *_numbers, _loaders, FOLDER = os.environ["BSGUARD_MINIATURE"].split(":", 5)
# Those of "late", "trims", "epochs", "samples" and "run" that may be made. See enum change.
CHANGES = frozenset(_changes.split(","))
# The batches in a first epoch and in a later one, and the real run's steps unless it shows them.
FIRST_BATCHES, LATER_BATCHES, RUN_STEPS = map(int, _numbers)
# The loaders that trained in earlier trials, or "all" for a program that does not train.
KNOWN_LOADERS = frozenset(_loaders.split(","))
_NOTES = os.path.join(os.environ.get("BSGUARD_TORCH", "/nonexistent"), "notes")

library = ctypes.PyDLL(None)  # libbsguard-torch.so is preloaded
_count = getattr(library, "bsguard_torch_passes", lambda: 0)


def passes() -> int:
    """The backward passes of this process so far."""
    return int(_count())


def note(kind: str, detail: object = "") -> None:
    with contextlib.suppress(OSError):
        notes = os.open(_NOTES, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(notes, f"{kind} {detail}\n".encode())
        finally:
            os.close(notes)


note_once = functools.lru_cache(maxsize=None)(note)


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Puts a function in place of `owner.name`. It gets the original as its first argument."""

    def install(function: Callable[..., Any]) -> Callable[..., Any]:
        original = getattr(owner, name)

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(original, *args, **kwargs)

        setattr(owner, name, call)
        return call

    return install
