"""The parent of warm trials. It imports the trials' well-known libraries, just behind them.

An import cannot be undone, so each is tried in a fork. If all went well, that fork is the parent
from then on. Otherwise it names the modules to blame, and each trial imports those for itself."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import select
import signal
import socket
import sys
import time

from . import importing, journal, libraries, trial
from .variables import Variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from .journal import Setting

LOOK_SECONDS = 0.02
# A fork imports for this long before it takes over, which is all that a later failure can lose.
ATTEMPT_SECONDS = 0.5
SPARE_SECONDS = 2.0
SUCCESS = b"+"
call_before_cuda = ctypes.CDLL(None).bsguard_trial_on_first_call


def modules_under_way() -> list[str]:
    """Innermost first."""
    names, frame = [], sys._getframe(1)
    while frame.f_back:
        if frame.f_code.co_name == "_find_and_load":
            names.append(frame.f_locals["name"])
        frame = frame.f_back
    return [name for name in names if name != "sitecustomize"]


class Parent:
    def __init__(self, place: str, requests: socket.socket, files: str) -> None:
        self.files = files  # what it has written
        self.journal, self.requests = journal.Reader(place), requests
        self.variables = Variables(journal.variables_at_start(place))
        self.waiting: dict[str, Setting] = {}
        self.tried: set[str] = set()
        self.refused: set[str] = set()
        self.start = time.monotonic()
        self.deadline: float | None = None  # until which a request waits for the imports
        self.outcome: int | None = None  # the pipe from the fork that is importing
        self.first_tried, self.said = "", b""  # by that fork

    def is_wanted(self, name: str) -> bool:
        parts = name.split(".")
        packages = {".".join(parts[: i + 1]) for i in range(len(parts))}
        return not (name in sys.modules or name in self.tried or packages & self.refused)

    def next_import(self) -> tuple[str, Setting] | None:
        for name, setting in self.journal.news():
            self.waiting.setdefault(name, setting)
        for name, setting in list(self.waiting.items()):
            if self.is_wanted(name):
                if importing.may_import(name, setting):
                    return name, setting
                self.refused.add(name.partition(".")[0])
            del self.waiting[name]
        return None

    def import_some(self, report: int) -> None:
        """In a fork. Returns if it is to take over."""
        current = ""

        def refuse(why: str, innocent: int = 0) -> NoReturn:
            names = [*modules_under_way()[innocent:], current]
            os.write(1, os.fsencode(f"each trial imports {names[0]} for itself: it {why}\n"))
            os.write(report, os.fsencode("\n".join(["", *names, ""])))
            os._exit(0)

        def on_import(name: str) -> None:
            self.tried.add(name)
            if name in self.refused or ("." not in name and not libraries.may_import(name)):
                refuse(f"imports {name}", innocent=1)

        listener = journal.Listener(on_import)
        sys.meta_path.insert(0, listener)
        self.variables.note_reads(refuse)
        uses_cuda = ctypes.CFUNCTYPE(None)(lambda: refuse("uses CUDA"))
        call_before_cuda(uses_cuda)
        end = time.monotonic() + ATTEMPT_SECONDS
        while time.monotonic() < end and (found := self.next_import()):
            current, setting = found
            os.write(report, os.fsencode(f"\0{current}"))  # to blame for a crash
            self.tried.add(current)
            self.variables.set_by_program = setting[0]
            if why := importing.try_import(current, setting):
                refuse(why)
        call_before_cuda(None)
        self.variables.stop()
        sys.meta_path.remove(listener)
        os.write(report, b"\0" + SUCCESS)

    def begin_attempt(self) -> None:
        reading, writing = os.pipe()
        restart_nvml = importing.nvml_restarter()
        if importing.fork():
            self.outcome, self.said = reading, b""
            self.first_tried = next(iter(self.waiting))
        else:
            os.close(reading)
            restart_nvml()
            self.import_some(writing)
        os.close(writing)

    def hear_of_attempt(self, outcome: int) -> None:
        more = os.read(outcome, 1 << 16)
        self.said = (self.said + more).rpartition(b"\0")[2]
        if self.said == SUCCESS:
            os._exit(0)
        if not more or self.said.endswith(b"\n"):
            self.refused.update(os.fsdecode(self.said).split() or [self.first_tried])
            os.close(outcome)
            self.outcome = None

    def turn(self) -> bool:
        """True in a trial."""
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        if self.outcome is None and self.next_import():
            self.begin_attempt()
            return False
        attempts = [] if self.outcome is None else [self.outcome]
        is_behind = bool(attempts and self.deadline and time.monotonic() < self.deadline)
        sources = attempts if is_behind else [*attempts, self.requests.fileno()]
        ready = select.select(sources, [], [], LOOK_SECONDS)[0]
        if self.outcome is not None and self.outcome in ready:
            self.hear_of_attempt(self.outcome)
        elif ready and self.deadline is None:
            self.deadline = 2 * time.monotonic() - self.start + SPARE_SECONDS
        elif ready:
            return trial.fork_on_request(self.requests, attempts, self.variables, self.files)
        elif not attempts:
            libraries.compute_checksums()
        return False


def leave_imports_uncollected(young: int, middle: int, old: int) -> None:
    """Trainers call gc.collect(), which would spend half a second on what the imports have made.

    Python makes a full collection of its own only when the objects have grown by a share. With most
    of them out of sight, it would free a program's cyclic garbage sooner than a cold run does."""
    gc.freeze()
    gc.set_threshold(young, middle, max(old, gc.get_freeze_count() // max(young * middle, 1)))


def serve(place: str, given: str) -> None:
    """Returns only in a trial, in which Python then runs the program as usual.

    `given` is the number of its socket, a colon, and the folder of what it has written."""
    # Its place is another if the trial was started in a way that ours cannot follow.
    if not os.path.exists(place + ".start"):
        print(
            "each trial imports for itself: its limits, user or namespaces are not ours", flush=True
        )
        os._exit(0)
    number, _, files = given.partition(":")
    requests = socket.socket(fileno=int(number))
    requests.set_inheritable(False)
    requests.setblocking(False)
    if os.fork():
        # The parents come and go, but the command takes this process's end for the end of them all.
        requests.close()
        while True:
            signal.pause()
    thresholds = gc.get_threshold()
    gc.set_threshold(0)  # with no collections, it keeps up with the first trial
    parent = Parent(place, requests, files)
    while not parent.turn():
        pass
    if not gc.get_threshold()[0]:
        leave_imports_uncollected(*thresholds)
