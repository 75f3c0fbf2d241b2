"""The variables that the parent's libraries have read, which must be the same in a trial."""

from __future__ import annotations

import os

from . import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

# A launcher gives these to each process, or to each run.
OF_ONE_RANK = ("RANK", "LOCAL_RANK", "ROLE_RANK", "MASTER_PORT", "TORCHELASTIC_")
Plain: Any = type(os.environ)


class Variables:
    def __init__(self, first_trials: dict[str, str]) -> None:
        self.at_start = journal.variables()
        self.ours = set(journal.changes(first_trials))  # bsguard gives each process its own
        self.were_read: set[str] = set()
        self.set_by_program: dict[str, str | None] = {}  # before the import that is under way
        self.read_as_set: dict[str, str | None] = {}  # of those

    def note_reads(self, refuse: Callable[[str], NoReturn]) -> None:
        """Until `stop`."""
        variables = self
        in_turn: list[str] = []  # the names that a copy of them all has yet to ask for, last first

        class Noting(Plain):  # type: ignore[misc]
            def __getitem__(self, name: str) -> Any:
                if in_turn[-1:] == [name]:
                    return super().__getitem__(in_turn.pop())
                in_turn.clear()
                if name.startswith(OF_ONE_RANK) and name in variables.at_start:
                    refuse(f"reads ${name}")
                variables.were_read.add(name)
                if name in variables.set_by_program:
                    variables.read_as_set.setdefault(name, variables.set_by_program[name])
                return super().__getitem__(name)

            # Whoever takes them all hands them on, or looks for a prefix of its own.
            def __iter__(self) -> Any:
                names = list(super().__iter__())
                in_turn[:] = reversed(names)
                return iter(names)

            def items(self) -> Any:
                return journal.variables().items()

        os.environ.__class__ = Noting

    def stop(self) -> None:
        os.environ.__class__ = Plain

    def first_that_differs(self, trials: dict[str, str]) -> str | None:
        names = sorted(self.were_read - self.ours)
        return next((name for name in names if trials.get(name) != self.at_start.get(name)), None)

    def become(self, trials: dict[str, str], start_cold: Callable[[str], None]) -> None:
        """In a trial, which keeps what the libraries have set. Its script may yet set one that they
        have read, as they would have been imported only after that."""
        by_libraries = journal.changes(self.at_start)
        os.environ.clear()
        os.environ.update(trials)
        journal.set_variables(by_libraries)
        expected = self.read_as_set

        class Watching(Plain):  # type: ignore[misc]
            def __setitem__(self, name: str, value: str) -> None:
                if expected.pop(name, value) != value:
                    start_cold(name)
                super().__setitem__(name, value)

        if expected:
            os.environ.__class__ = Watching
