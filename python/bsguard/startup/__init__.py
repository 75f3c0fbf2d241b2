"""Starts `warm`, and lets the other parts act as the program imports a library."""

from __future__ import annotations

import importlib.util
import os
import sys

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Optional

    # Hears a module's name just before it is run, and says what to do with it afterwards.
    Chooser = Callable[[str], Optional[Callable[[Any], None]]]

# Each package, and the variables that ask for it.
PARTS = {
    "sim": ["BSSIM_PYTHON"],
    "uploads": ["BSGUARD_UPLOADS"],
    "miniature": ["BSGUARD_MINIATURE"],
    "handlers": ["BSGUARD_HANDLERS"],
    "cpu_only": ["BSSIM_PYTHON", "BSGUARD_TORCH"],
}


def load(package: str | None, name: str) -> ModuleType:
    """One of our modules. An installed bsguard's folders stay free of cached bytecode."""
    was_set, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(f".{name}", package)
    finally:
        sys.dont_write_bytecode = was_set


class Watcher:
    """Lets the other finders find a module, and adds a step to its loading."""

    def __init__(self, action_for: Chooser) -> None:
        self.action_for = action_for
        self.asking: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        action = None if name in self.asking else self.action_for(name)
        if action is None:
            return None
        self.asking.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.asking.discard(name)
        if spec and spec.loader:
            spec.loader = ThenAct(spec.loader, action)  # type: ignore[assignment]
        return spec


class ThenAct:
    def __init__(self, loader: Any, action: Callable[[Any], None]) -> None:
        self.loader, self.action = loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        self.action(sys.modules.get(module.__name__, module))


def make_package(part: str) -> ModuleType:
    package = sys.modules[f"_bsguard_{part}"] = type(sys)(f"_bsguard_{part}")
    package.__path__ = [os.path.join(os.path.dirname(os.path.dirname(__file__)), part)]
    return package


def start_warm(folder: str) -> None:
    """Whatever this imports is forgotten, since the program may have a module of the same name."""
    known, is_parent = set(sys.modules), "BSGUARD_WARM_PARENT" in os.environ
    package = make_package("warm").__name__
    try:
        startup = load(package, "startup")
        serve = load(package, "parent").serve if is_parent else None
        for name in set(sys.modules) - known:
            del sys.modules[name]
        startup.begin(folder, serve)
    except BaseException as error:
        # Or else a parent would go on to run the program, with no arguments.
        if is_parent:
            sys.excepthook(*sys.exc_info())
            os._exit(125)
        if not isinstance(error, OSError):
            raise


def start(may_be_warm: bool) -> None:
    if may_be_warm and (folder := os.environ.get("BSGUARD_WARM")):
        start_warm(folder)
    for part, variables in PARTS.items():
        if not any(map(os.environ.get, variables)):
            continue
        package = make_package(part)
        action_for = load(package.__name__, "imports").begin(
            lambda name, within=package.__name__: load(within, name)
        )
        sys.meta_path.insert(0, Watcher(action_for))
        # A .pth file may have imported a library already.
        for name, module in list(sys.modules.items()):
            if action := action_for(name):
                action(module)
