"""Python imports this at its start, in a search's first trial and in the parent of its warm ones.

The user's own sitecustomize runs in each trial, never in the parent. Ours leaves no trace in the
environment."""

import os
import sys

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

_SITE = os.path.dirname(os.path.abspath(__file__))


def _leave_the_path():  # type: () -> None
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _SITE]
    others = [part for part in os.environ.pop("PYTHONPATH", "").split(":") if part != _SITE]
    if others:
        os.environ["PYTHONPATH"] = ":".join(others)


def _run_the_users_own():  # type: () -> None
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _load(name):  # type: (str) -> Any
    """Whatever we import is forgotten, since the program may have a module of the same name."""
    known, was_set = set(sys.modules), sys.dont_write_bytecode
    package = sys.modules["_bsguard_warm"] = type(sys)("_bsguard_warm")
    package.__path__ = [os.path.dirname(_SITE)]
    sys.dont_write_bytecode = True
    try:
        return getattr(__import__("_bsguard_warm." + name), name)
    finally:
        sys.dont_write_bytecode = was_set
        for added in set(sys.modules) - known:
            del sys.modules[added]


def _hasten_the_end():  # type: () -> None
    """As it exits, Python searches all objects for garbage, which takes seconds with PyTorch's."""
    import atexit
    import gc

    atexit.register(getattr(gc, "freeze", int))


def _start():  # type: () -> None
    journal, socket, varying, files = [
        os.environ.pop("BSGUARD_WARM_" + name, "")
        for name in ("JOURNAL", "SOCKET", "VARYING", "FILES")
    ]
    _leave_the_path()
    if journal:
        _hasten_the_end()
    if socket:
        try:
            _load("parent").serve(journal, int(socket), varying.split("="), files)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            # Or else Python would run the program, with arguments that are not its own.
            os._exit(125)
    # Not in a Python that the command merely starts on its way, nor in one that is too old.
    if journal and os.getpgrp() == os.getpid() and sys.version_info[:2] >= (3, 9):  # noqa: UP036
        _load("journal").keep(journal)
    _run_the_users_own()


_start()
