"""Acts when the program imports PyTorch, and costs other programs nothing."""

from __future__ import annotations

import atexit

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def begin(load: Callable[[str], Any]) -> Callable[[str], Callable[[Any], None] | None]:
    watches = []

    def act(torch: Any) -> None:
        if kind := getattr(getattr(torch, "cuda", None), "OutOfMemoryError", None):
            watches.append(load("errors").Watch(kind))

    # Registered now, so that it comes after the program's own.
    atexit.register(lambda: watches and watches[0].end())
    return lambda name: act if name == "torch" else None
