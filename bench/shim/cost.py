"""Measures what the shim adds to driver calls, beside the bare driver and any other library."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import re
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Env = dict[str, str]
LARGE, SMALL, MANY = 4 << 20, 4096, 100_000
GROUP_MEMBERS = 64
COUNTED_CALLS = 1000  # as in crowds.c
MOST_INSTRUCTIONS, MOST_IN_A_GROUP = 300, 350  # added to a pair
MOST_GROWTH = 20  # of a refusal among ten times the members, whose square would give 100


class Bench:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.build = build
        self.scratch = scratch
        self.calls = str(build / "bench/calls")
        self.crowds = str(build / "bench/crowds")

    def run(self, env: Env, *argv: object) -> str:
        done = subprocess.run(
            [str(word) for word in argv], env=env, capture_output=True, text=True, timeout=600
        )
        if done.returncode:
            raise SystemExit(f"{argv} failed with {done.returncode}:\n{done.stderr[-2000:]}")
        return done.stdout

    def instructions(self, env: Env, what: str, size: int = 0, live: int = 0) -> float:
        return self.instructions_of(env, self.calls, what, COUNTED_CALLS, size, live)

    def instructions_of(self, env: Env, *argv: object) -> float:
        out = self.scratch / "callgrind.out"
        tool = ["--tool=callgrind", "--toggle-collect=measured", f"--callgrind-out-file={out}"]
        plain = {name: value for name, value in env.items() if name != "LD_PRELOAD"}
        preload = ["--trace-children=yes", "env", f"LD_PRELOAD={env.get('LD_PRELOAD', '')}"]
        self.run(plain, "valgrind", *tool, *preload, *argv)
        totals = re.findall(r"^(?:summary|totals): (\d+)", out.read_text(), re.M)
        return int(totals[0]) / COUNTED_CALLS

    def nanoseconds(self, env: Env) -> float:
        runs = [self.run(env, self.calls, "pair", 200_000, LARGE, 0) for _ in range(7)]
        return min(float(run.split()[0]) for run in runs)

    def system_calls(self, env: Env) -> float:
        """For each pair, from two runs that differ only in length."""
        out, lines = self.scratch / "strace.out", []
        settings = [word for item in env.items() for word in ("-E", "=".join(item))]
        for count in (1000, 3000):
            argv = [self.calls, "pair", count, LARGE, 0]
            self.run(dict(os.environ), "strace", "-o", out, *settings, *argv)
            lines.append(len(out.read_text().splitlines()))
        return (lines[1] - lines[0]) / 2000

    @staticmethod
    def start_ms(envs: list[Env]) -> list[float]:
        """In turns, because the differences are smaller than the machine's drift."""
        times: list[list[float]] = [[] for _ in envs]
        for _ in range(1000):
            for env, taken in zip(envs, times):
                start = time.perf_counter()
                os.waitpid(os.posix_spawn("/bin/true", ["true"], env), 0)
                taken.append(time.perf_counter() - start)
        return [statistics.median(taken) * 1000 for taken in times]

    def bytes_each(self, env: Env, live: int) -> float:
        return int(self.run(env, self.calls, "pair", 1, SMALL, live).split()[1]) / live

    def among_handles(self, env: Env, what: str, count: int) -> float:
        return min(float(self.run(env, self.crowds, what, count)) for _ in range(5))

    def among_members(self, env: Env, what: str, count: int) -> float:
        # With no job, since each would have a ledger of its own in /dev/shm.
        with self.group({**env, "BSGUARD_JOB": ""}, count) as member:
            return self.among_handles(member, what, 0)

    @contextlib.contextmanager
    def group(self, env: Env, size: int = GROUP_MEMBERS, total: str = "none") -> Iterator[Env]:
        """Settings for the last member of a group of one-process jobs."""
        words = ["quota", "set", "g", "64G", "--total", total]
        self.run({"BSGUARD_DIR": env["BSGUARD_DIR"]}, self.build / "bsguard", *words)
        env = {**env, "BSGUARD_GROUP": "g"}
        with contextlib.ExitStack() as members:
            for number in range(size - 1):
                member = subprocess.Popen(
                    [self.calls, "hold"],
                    env={**env, "BSGUARD_JOB": env["BSGUARD_JOB"] and f"job{number}"},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                )
                members.enter_context(member)
                if not member.stdout or not member.stdout.readline():
                    raise SystemExit("a member of the group did not start")
            yield env


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--peer", type=Path, help="another preload library; set its limit yourself")
    args = parser.parse_args()
    build = args.build.resolve()
    if not (shutil.which("valgrind") and shutil.which("strace")):
        parser.error("this needs valgrind and strace; 'scripts/setup.sh clients' installs them")
    if args.peer and not args.peer.is_file():
        parser.error(f"there is no library at {args.peer}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # two for each member
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        compare(Bench(build, Path(scratch)), args.peer)


def compare(bench: Bench, peer: Path | None) -> None:
    bare = {name: value for name, value in os.environ.items() if not name.startswith("BSGUARD_")}
    bare["LD_LIBRARY_PATH"] = str(bench.build / "bench/driver")
    ours = {
        **bare,
        "LD_PRELOAD": str(bench.build / "libbsguard.so"),
        "BSGUARD_DIR": str(bench.scratch),
        "BSGUARD_JOB": "bench",
        "BSGUARD_LIMIT": "8G",
        "BSGUARD_LOG_LEVEL": "quiet",
    }
    others = [{**bare, "LD_PRELOAD": str(peer.resolve())}] if peer else []
    print(f"{'':52}{'bare':>9}{'bsguard':>11}{'peer' if peer else '':>11}")

    def row(
        label: str, measure: Callable[[Env], float], digits: int = 0, **only: Env
    ) -> list[float]:
        base = measure(bare)
        added = [measure(env) - base for env in (list(only.values()) or [ours, *others])]
        cells = "".join(f"{value:+11.{digits}f}" for value in added)
        print(f"{label:52}{base:9.{digits}f}{cells}", flush=True)
        return added

    def pair(size: int, live: int = 0) -> Callable[[Env], float]:
        return lambda env: bench.instructions(env, "pair", size, live)

    def launch(env: Env) -> float:
        return bench.instructions(env, "launch", LARGE)

    alone, grouped = [row("4 MiB pair, instructions", pair(LARGE))[0]], []
    for label, total in [("in a group", "none"), ("in a group with --total", "100G")]:
        with bench.group(ours, 1, total) as member:
            grouped += row(f"4 MiB pair {label}", pair(LARGE), env=member)
    alone.append(row("4 MiB pair, 10,000 live", pair(LARGE, 10_000))[0])
    row("4 MiB pair, 100,000 live", pair(LARGE, MANY), env=ours)
    row("4 KiB pair that opens a page", pair(SMALL))
    row("4 KiB pair, 100,000 live", pair(SMALL, MANY), env=ours)
    row("3 MiB pair, which ends inside a page", pair(3 << 20))
    with bench.group(ours) as member:
        row(f"4 MiB pair in a group of {GROUP_MEMBERS} jobs", pair(LARGE), env=member)
    with bench.group(ours, total="100G") as member:
        row("The same with --total", pair(LARGE), env=member)
    row("4 MiB pair, system calls", bench.system_calls, 2)
    times = row("4 MiB pair, ns", bench.nanoseconds)
    row("kernel launch, instructions", launch)
    row("kernel launch in a trial", launch, env={**ours, "BSGUARD_LAUNCHES": str(bench.scratch)})
    envs = [bare, ours, *others]
    starts = bench.start_ms(envs)
    row("start of a process with no CUDA, ms", lambda env: starts[envs.index(env)], 2)
    row(
        "host bytes for each of 100,000 allocations",
        lambda env: bench.bytes_each(env, MANY),
        env=ours,
    )
    if peer:
        print(f"The peer adds {times[1] / times[0]:.1f} times as much time to a pair.")
    growth = show_growth(bench, {**ours, "BSGUARD_LIMIT": "1T", "BSGUARD_OVERHEAD": "0"})
    if max(alone) > MOST_INSTRUCTIONS:
        raise SystemExit(f"a pair must add at most {MOST_INSTRUCTIONS} instructions")
    if max(grouped) > MOST_IN_A_GROUP:
        raise SystemExit(f"a pair in a group must add at most {MOST_IN_A_GROUP} instructions")
    if growth > MOST_GROWTH:
        raise SystemExit(f"a refusal must grow at most {MOST_GROWTH} times")


def show_growth(bench: Bench, env: Env) -> float:
    """Returns a refusal's."""
    print(f"\n{'ns a call, with the null driver':52}{'usual':>9}{'ten times':>11}{'ratio':>11}")

    def row(label: str, usual: int, measure: Callable[[int], float]) -> float:
        few, many = measure(usual), measure(10 * usual)
        print(f"{label.format(usual):52}{few:9.0f}{many:11.0f}{many / few:11.2f}", flush=True)
        return many / few

    for what, label, usual in [
        ("export", "export, of {:,} handles", 400),
        ("retain", "retain and release, among {:,} mappings", 10_000),
        ("synchronize", "synchronisation, with {:,} exports", 400),
        ("orphaned", "the same, with only their {:,} descriptors left", 400),
    ]:
        row(label, usual, functools.partial(bench.among_handles, env, what))
    retains = functools.partial(bench.instructions_of, env, bench.crowds, "retain")
    row("retain and release, among {:,}, in instructions", 10_000, retains)
    row("cuMemGetInfo, among {} members", 100, lambda n: bench.among_members(env, "info", n))
    return row("a refusal, among {} members", 100, lambda n: bench.among_members(env, "refusal", n))


if __name__ == "__main__":
    main()
