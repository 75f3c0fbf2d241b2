"""Spares a trial the second that Python takes to dismantle PyTorch."""

from __future__ import annotations

import contextlib
import gc
import os
import sys


def is_dying_of_exception() -> bool:
    """Debuggers and test runners keep exceptions there too, but not from the outermost frame."""
    traceback = getattr(sys, "last_traceback", None)
    if not traceback or traceback.tb_frame.f_back or sys.last_type is KeyboardInterrupt:
        return False
    return traceback.tb_frame.f_globals.get("__name__") in ("__main__", "runpy")


def leave() -> None:
    """To be called at exit, after all else. src/cli/trial/warm.h names the file."""
    # For `torture`, how a program ends is the result. It judges PyTorch's leaks at the script's
    # end, so there the parent's objects need not be freed.
    is_tortured = bool(os.getenv("BSGUARD_HANDLERS"))
    is_stopped = os.path.exists(os.getenv("BSGUARD_LAUNCHES", "") + "/stopped")
    if is_stopped or (is_dying_of_exception() and not is_tortured):
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(1)
    # Without it, the trial is a whole run, whose files may be wanted.
    miniature = os.getenv("BSGUARD_MINIATURE", "")
    if "torch" not in sys.modules or not (miniature or is_tortured):
        gc.unfreeze()
    elif miniature:
        if "run" in miniature.partition(":")[0].split(","):
            gc.freeze()
        # Libraries would now complain of leaks, which could pass for the trial's error.
        with contextlib.suppress(OSError, ValueError, AttributeError):
            sys.stderr.flush()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
