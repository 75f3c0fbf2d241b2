"""Imports one module in the parent as a trial did, and checks that a fork can inherit it."""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import importlib
import importlib.util
import os
import sys

from . import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .journal import Setting

STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"


def set_variables(changes: dict[str, str | None]) -> None:
    for name, value in changes.items():
        if value is not None:
            os.environb[os.fsencode(name)] = os.fsencode(value)
        else:
            os.environb.pop(os.fsencode(name), None)


def is_installed(name: str, setting: Setting) -> bool:
    """Whether it is a library, which no other process minds being imported beside it."""
    own_path, sys.path = sys.path, list(setting[1])
    try:
        spec = importlib.util.find_spec(name.partition(".")[0])
    except (ImportError, ValueError):
        spec = None
    finally:
        sys.path = own_path
    if spec is None:
        return True
    place = (
        spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or []), "")
    )
    return not place or place.startswith(STANDARD_LIBRARY) or "-packages/" in place


def random_state() -> object:
    module = sys.modules.get("random")
    return module.getstate() if module and hasattr(module, "getstate") else None


def nvml_restarter() -> Callable[[], object]:
    """For a child to call. NVML does not outlast a fork, and a module that has started it and left
    it so, as DeepSpeed does, will not start it again."""
    with contextlib.suppress(OSError):
        nvml = ctypes.CDLL("libnvidia-ml.so.1", os.RTLD_NOLOAD)
        if nvml.nvmlDeviceGetCount_v2(ctypes.byref(ctypes.c_uint())) == 0:
            return nvml.nvmlInit_v2
    return lambda: None


def fork(keeps_random: bool) -> int:
    """Python seeds `random` anew in a child, which would undo the seed that a module has set."""
    sys.stdout.flush()
    sys.stderr.flush()
    state = random_state() if keeps_random else None
    child = os.fork()
    if state and not child:
        sys.modules["random"].setstate(state)
    return child


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def threads_and_files() -> tuple[int, int]:
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))


def import_as_set(name: str, setting: Setting) -> None:
    """What the program had set is taken back, since each trial sets it again. What the module sets
    stays, since no trial will run the module."""
    own_variables, own_path = journal.variables(), list(sys.path)
    set_variables(setting[0])
    sys.path[:] = setting[1]
    given = journal.variables()
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
    made = journal.changes(given)
    set_variables({key: own_variables.get(key) for key in setting[0]})
    set_variables(made)
    old = [folder for folder in sys.path if folder in setting[1]]
    first_old = sys.path.index(old[0]) if old else 0
    added_last = [folder for folder in sys.path[first_old:] if folder not in setting[1]]
    sys.path[:] = [*sys.path[:first_old], *own_path, *added_last]


def try_import(name: str, setting: Setting, is_library: bool) -> str | None:
    """Why trials cannot be forked from this process any more, if that is so."""
    threads, files = threads_and_files()
    try:
        import_as_set(name, setting)
    except BaseException as error:
        return f"raises {type(error).__name__}"
    threads_now, files_now = threads_and_files()
    # The native threads that libraries start as they load, such as OpenBLAS's, survive a fork.
    if _thread._count() or (threads_now > threads and not is_library):
        return "starts a thread"
    if files_now > files and not is_library:
        return "keeps a file open"
    return "starts a process" if has_children() else None
