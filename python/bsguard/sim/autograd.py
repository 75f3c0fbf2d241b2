"""Waits for autograd's threads, which need the interpreter to let go of what our kernels saw.

One that is still freeing the last backward pass aborts the process if Python has ended. On a real
card it has time while the program waits for kernels."""

from __future__ import annotations

import contextlib
import functools
import time
from pathlib import Path
from typing import Any

PAUSE_SECONDS = 0.002
MOST_PAUSES = 500


def is_autograd_running() -> bool:
    for path in Path("/proc/self/task").glob("*/stat"):
        with contextlib.suppress(OSError):
            name, _, rest = path.read_bytes().rpartition(b") ")
            if b"(pt_autograd" in name and not rest.startswith(b"S"):
                return True
    return False


def wait_for_autograd() -> None:
    for _ in range(MOST_PAUSES):
        time.sleep(PAUSE_SECONDS)
        if not is_autograd_running():
            return


def cover_backward(autograd: Any) -> None:
    """An error that has passed through one of our kernels is a Python object. The thread that met
    it holds it, and so the failed pass: a handler that tried again at once would lack room."""
    run = getattr(autograd, "_engine_run_backward", None)
    if not run:
        return

    @functools.wraps(run)
    def run_backward(*args: Any, **kwargs: Any) -> Any:
        try:
            return run(*args, **kwargs)
        except Exception:
            wait_for_autograd()
            raise

    autograd._engine_run_backward = run_backward
