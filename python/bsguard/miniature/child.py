"""Runs a function in a fork, as a loader's worker would, so the program's data and random numbers
stay as they were."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import pickle
import select
import signal
import stat
import time
import warnings
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def reopen_files() -> None:
    """Or else reading a file would move the program's own place in it."""
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(number).st_mode):
                flags = fcntl.fcntl(number, fcntl.F_GETFL)
                own = os.open(f"/proc/self/fd/{number}", flags)
                os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
                os.dup2(own, number)
                os.close(own)


def silence() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)


def call(function: Callable[[], Result], seconds: float) -> Result | None:
    """None if it fails, or takes longer."""
    reader, writer = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of threads
        pid = os.fork()
    if not pid:
        try:
            gc.disable()  # the program's garbage may be on the card
            silence()
            reopen_files()
            torch.set_num_threads(1)
            with open(writer, "wb") as pipe:
                pickle.dump(function(), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    end, parts, poll = time.monotonic() + seconds, [], select.poll()
    poll.register(reader, select.POLLIN)
    try:
        while poll.poll(max(0.0, end - time.monotonic()) * 1000):
            parts.append(os.read(reader, 1 << 20))
            if not parts[-1]:
                result: Result = pickle.loads(b"".join(parts))
                return result
    except Exception:  # it left nothing, or what cannot be loaded here
        pass
    finally:
        os.close(reader)
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    return None
