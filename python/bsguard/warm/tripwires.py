"""Stops an import in the parent at the moment when it would do what only a trial may."""

from __future__ import annotations

import ctypes
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

ARGUMENTS = "reads the arguments"
ARGUMENT_LISTS = [name for name in ("argv", "orig_argv") if hasattr(sys, name)]
Callback = ctypes.CFUNCTYPE(None)
set_first_call = ctypes.CDLL(None).bsguard_trial_on_first_call


class Arguments(list):  # type: ignore[type-arg]
    """The words that differ from trial to trial are empty. A library may keep the list itself."""

    trip: Callable[[str], NoReturn] | None = None

    def check(self, words: list[str]) -> None:
        if Arguments.trip and "" in words:
            Arguments.trip(ARGUMENTS)

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        self.check(found if isinstance(index, slice) else [found])
        return found

    def __iter__(self) -> Any:
        return iter(self[:])

    def __add__(self, other: Any) -> Any:
        return self[:] + other

    def copy(self) -> Any:
        return self[:]


class Tripwires:
    def __init__(self, varying: list[str]) -> None:
        self.varying = set(varying)
        self.set_by_program: dict[str, str | None] = {}  # before the import that is under way
        self.were_read: dict[str, str | None] = {}  # of those
        self.plain_environ = type(os.environ)
        self.lists = {name: Arguments(getattr(sys, name)) for name in ARGUMENT_LISTS}
        self.words = list(sys.argv)
        for name, words in self.lists.items():
            setattr(sys, name, words)

    def arm(self, trip: Callable[[str], NoReturn]) -> None:
        wires = self

        class Environ(self.plain_environ):  # type: ignore[name-defined, misc]
            def __getitem__(self, name: str) -> Any:
                if name in wires.varying:
                    trip(f"reads ${name}")
                if name in wires.set_by_program:
                    wires.were_read[name] = wires.set_by_program[name]
                return super().__getitem__(name)

        os.environ.__class__ = Environ
        Arguments.trip = trip
        self.callback = Callback(lambda: trip("uses CUDA"))
        set_first_call(self.callback)

    def disarm(self) -> None:
        os.environ.__class__ = self.plain_environ
        Arguments.trip = None
        set_first_call(None)

    def watch_variables(self) -> None:
        """In a trial. It ends if its libraries would have read another value, and is run cold."""
        expected = self.were_read

        class Environ(self.plain_environ):  # type: ignore[name-defined, misc]
            def __setitem__(self, name: str, value: str) -> None:
                if expected.pop(name, value) != value:
                    os.write(2, f"bsguard: a library was imported with another ${name}\n".encode())
                    os._exit(125)
                super().__setitem__(name, value)

        if expected:
            os.environ.__class__ = Environ

    def are_arguments_changed(self) -> bool:
        return sys.argv is not self.lists["argv"] or sys.argv != self.words

    def give_arguments(self, command: list[str], own_length: int) -> None:
        """Python has taken its own words from our command, and `command` begins with the same."""
        count = len(self.words) - 1
        for name, words in self.lists.items():
            words[len(words) - count :] = command[own_length - count :]
            setattr(sys, name, list(words))
