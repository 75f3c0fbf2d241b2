"""Python imports this at its start in a trial or a simulated run. It then steps aside for the
user's own. Where -I, -E or -S prevents that, src/writes/entry/python.c runs it by another name."""

import os
import sys


def _load_startup(site):  # type: (str) -> None
    import importlib.util

    # Under a name of its own, since the user may have installed another release of bsguard.
    spec = importlib.util.spec_from_file_location(
        "_bsguard", os.path.join(os.path.dirname(os.path.realpath(site)), "__init__.py")
    )
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    was_set, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(module)
    finally:
        sys.dont_write_bytecode = was_set
    module.start(may_be_warm=__name__ == "sitecustomize")


def _start():  # type: () -> None
    site = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != site]
    # A script may start any Python, however old, and this file must not fail in it.
    if sys.version_info[:2] >= (3, 9) and "_bsguard" not in sys.modules:  # noqa: UP036
        _load_startup(site)
    if __name__ != "sitecustomize":
        return
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_start()
