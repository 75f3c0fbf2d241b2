"""Imports one module in the parent as a trial did, and checks that a fork can inherit it."""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import importlib
import os
import sys

from . import journal, libraries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .journal import Setting


def may_import(name: str, setting: Setting) -> bool:
    own_path, sys.path = sys.path, list(setting[1])
    try:
        return libraries.may_import(name)
    finally:
        sys.path = own_path


def nvml_restarter() -> Callable[[], object]:
    """For a child to call. NVML does not outlast a fork, and a module that has started it and left
    it so, as DeepSpeed does, will not start it again."""
    with contextlib.suppress(OSError):
        nvml = ctypes.CDLL("libnvidia-ml.so.1", os.RTLD_NOLOAD)
        if nvml.nvmlDeviceGetCount_v2(ctypes.byref(ctypes.c_uint())) == 0:
            return nvml.nvmlInit_v2
    return lambda: None


def fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    return os.fork()


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def import_as_set(name: str, setting: Setting) -> None:
    """What the program had set is taken back, since each trial sets it again. What the module sets
    stays, since no trial will run the module."""
    own_variables, own_path = journal.variables(), list(sys.path)
    journal.set_variables(setting[0])
    sys.path[:] = setting[1]
    given = journal.variables()
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
    made = journal.changes(given)
    journal.set_variables({key: own_variables.get(key) for key in setting[0]})
    journal.set_variables(made)
    old = [folder for folder in sys.path if folder in setting[1]]
    first_old = sys.path.index(old[0]) if old else 0
    added_last = [folder for folder in sys.path[first_old:] if folder not in setting[1]]
    sys.path[:] = [*sys.path[:first_old], *own_path, *added_last]


def try_import(name: str, setting: Setting) -> str | None:
    """Why trials cannot be forked from this process any more, if that is so."""
    try:
        import_as_set(name, setting)
    except BaseException as error:
        return f"raises {type(error).__name__}"
    # The native threads that libraries start as they load, such as OpenBLAS's, survive a fork.
    if _thread._count():
        return "starts a thread"
    return "starts a process" if has_children() else None
