"""Measures `run --need` on four simulated cards: its start, its wait and how soon that ends."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

MOST_DELAY_SECONDS = 1.0
MOST_CORE_SHARE = 0.01
IDLE_SECONDS = 8
HAND_OVERS = 10

Job = subprocess.Popen[bytes]


class Machine:
    def __init__(self, build: Path, folder: str) -> None:
        self.command = str(build / "bsguard")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("BSGUARD_", "CUDA_"))}
        self.env.update(LD_LIBRARY_PATH=str(build / "sim"), BSSIM_DIR=folder, BSSIM_COUNT="4")
        self.env.update(BSGUARD_DIR=f"{folder}/ledgers", BSGUARD_GROUP="lab")
        self.run("quota", "set", "lab", "100%", "--total", "1T")

    def run(self, *words: str) -> bytes:
        argv = [self.command, *words]
        return subprocess.run(argv, env=self.env, capture_output=True, check=True).stdout

    def seconds_of(self, *words: str) -> float:
        def once() -> float:
            start = time.perf_counter()
            self.run(*words)
            return time.perf_counter() - start

        return statistics.median(once() for _ in range(15))

    def queue(self) -> list[int]:
        return [waiter["pid"] for waiter in json.loads(self.run("top", "--json", "-"))["queue"]]

    @contextlib.contextmanager
    def busy(self, waiter_count: int) -> Iterator[dict[int, Job]]:
        """A job on each card, and so many behind them. Each says when it starts."""
        argv = [self.command, "run", "--need", "20G", "sh", "-c", "echo; read line"]
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        jobs = [
            subprocess.Popen(argv, env=self.env, stdin=pipe, stdout=pipe, stderr=nowhere)
            for _ in range(4 + waiter_count)
        ]
        try:
            while len(self.queue()) != waiter_count:
                time.sleep(0.2)
            time.sleep(2)
            yield {job.pid: job for job in jobs}
        finally:
            for job in jobs:
                job.terminate()
            for job in jobs:
                job.communicate()


def processor_seconds(pid: int) -> float:
    """Its own, and its children's."""
    task = Path(f"/proc/{pid}/task/{pid}")
    children = map(int, (task / "children").read_text().split())
    own = int((task / "schedstat").read_text().split()[0]) / 1e9
    return own + sum(map(processor_seconds, children))


def measure(machine: Machine, waiter_count: int) -> tuple[float, float]:
    """The dearest waiter's share of a core, and the longest delay."""
    with machine.busy(waiter_count) as jobs:
        waiting = machine.queue()
        before = [processor_seconds(pid) for pid in waiting]
        time.sleep(IDLE_SECONDS)
        spent = max(processor_seconds(pid) - was for pid, was in zip(waiting, before))
        running, delays = [pid for pid in jobs if pid not in waiting], []
        for pid in waiting[:HAND_OVERS]:
            time.sleep(random.random() / 2)
            start = time.perf_counter()
            jobs[running.pop(0)].terminate()
            output = jobs[pid].stdout
            if not output or not output.readline():
                raise SystemExit("a waiter did not start")
            delays.append(time.perf_counter() - start)
            running.append(pid)
        return spent / IDLE_SECONDS, max(delays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    build = parser.parse_args().build.resolve()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        machine = Machine(build, folder)
        plain = machine.seconds_of("run", "true")
        with_need = machine.seconds_of("run", "--need", "1G", "true")
        print(f"run true: {plain * 1e3:.0f} ms; with --need: {with_need * 1e3:.0f} ms")
        missed = False
        for count in (10, 40, 400):
            share, delay = measure(machine, count)
            print(f"{count:4} waiters: at most {share:.2%} of a core each, {delay:.2f} s to start")
            missed |= share >= MOST_CORE_SHARE or delay >= MOST_DELAY_SECONDS
    if missed:
        raise SystemExit(f"the targets are {MOST_CORE_SHARE:.0%} and {MOST_DELAY_SECONDS:.0f} s")


if __name__ == "__main__":
    main()
