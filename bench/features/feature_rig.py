"""The folder, environments and clock that every case of the benchmark shares."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

from sweep import run_in

Command = Sequence[object]

CARD = "a100-40g"
# In a command: a path that does not exist, however often it is run.
FRESH = "fresh"
# A quick command is repeated for this long, and its median taken.
LEAST_SECONDS = 0.5


class Rig:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build, self.folder = build, folder
        self.bsguard = build / "bsguard"
        self.until_timed = contextlib.ExitStack()  # what a case keeps alive while it is timed
        self._seconds: dict[tuple[object, ...], float] = {}

    def run(self, *command: object) -> str:
        return run_in(self.folder, self.build, *command)

    def seconds(self, command: Command, again: bool = False) -> float:
        """Cases that have the same baseline share its time, unless it is wanted again."""
        key = tuple(command)
        if again or key not in self._seconds:
            times: list[float] = []
            while sum(times) < LEAST_SECONDS:
                start = time.perf_counter()
                self.run(*command)
                times.append(time.perf_counter() - start)
                shutil.rmtree(self.folder / FRESH, ignore_errors=True)
            self._seconds[key] = statistics.median(times)
        return self._seconds[key]

    @functools.cached_property
    def simulator(self) -> dict[str, str]:
        """The variables by which --sim gives a program its card, with nothing of the guard."""
        listing = self.run(self.bsguard, "run", "--sim", CARD, "--", "env", "-0")
        given = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
        wanted = {name: given[name] for name in given if name.startswith(("BSSIM_", "LD_"))}
        libraries = wanted["LD_PRELOAD"].split(":")
        wanted["LD_PRELOAD"] = ":".join(
            one for one in libraries if "libbsguard" not in Path(one).name
        )
        wanted["BSSIM_DIR"] = str(self.folder / "cards")
        os.mkdir(wanted["BSSIM_DIR"])
        return {**wanted, "BSGUARD_DIR": str(self.folder / "ledgers")}

    def on_card(self, *command: object, **variables: object) -> Command:
        """As on a machine that has the card. Tensors get no values, whose cost would hide ours."""
        settings = {**self.simulator, "BSSIM_VALUES": 0, **variables}
        return ["env", *(f"{name}={value}" for name, value in settings.items()), *command]

    def simulated(self, *command: object) -> Command:
        return [self.bsguard, "run", "--sim", CARD, "--", *command]
