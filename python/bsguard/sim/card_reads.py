"""Notes that the program's own code has asked which card it is on, or how large that is. A sweep
then lends its run to no other card."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import Any


def noting(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # Libraries ask for the compute capability, which cards that share a run have in common.
        if "-packages/" not in sys._getframe(1).f_code.co_filename:
            with contextlib.suppress(OSError, KeyError):
                open(os.path.join(os.environ["BSSIM_DIR"], "card-read"), "w").close()
        return function(*args, **kwargs)

    return call


def cover(cuda: Any) -> None:
    for name in ("get_device_name", "get_device_properties"):
        if hasattr(cuda, name):
            setattr(cuda, name, noting(getattr(cuda, name)))
