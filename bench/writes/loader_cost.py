"""What private writes cost a loader of small files, and a program that maps a large one.

Two processes, one with private writes and one without, take turns at short pieces of the same work
on one processor, so that the machine's drift falls on both alike."""

from __future__ import annotations

import mmap
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

FILES, FOLDERS, FILE_BYTES, PIECE = 100_000, 1000, 4096, 1000
ROUNDS, PAIRS = 2, 5
MOST_RATIO, MOST_GROWTH = 1.03, 1.2
# What the trial has done first. Each stays done.
CHANGES: dict[str, Callable[[], object]] = {
    "made a file": lambda: Path("new.txt").write_text("new"),
    "changed a file": lambda: Path("old.txt").write_text("new"),
    "removed a folder": lambda: os.rmdir("old"),
}
SIZES = {"small": 4 << 20, "large": 1 << 30}


def file_names(root: str) -> list[str]:
    names = [f"{root}/{number % FOLDERS:04}/{number:06}.bin" for number in range(FILES)]
    random.Random(0).shuffle(names)
    return names


def read_piece(names: list[str], piece: int) -> None:
    first = piece * PIECE % FILES
    for name in names[first : first + PIECE]:
        with open(name, "rb") as file:
            file.read()


def map_for_update(name: str) -> None:
    for _ in range(100):
        with open(name, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
            mapping[0]


def serve() -> None:
    """Does what each line names, and answers with the time that it took."""
    names = file_names(os.path.abspath("link"))
    for line in sys.stdin:
        piece, _, name = line.strip().partition(" ")
        start = time.perf_counter()
        if name in CHANGES:
            CHANGES[name]()
        elif name in SIZES:
            map_for_update(name)
        else:
            read_piece(names, int(piece))
        print(time.perf_counter() - start, flush=True)


def make_files() -> None:
    for number in range(FOLDERS):
        os.makedirs(f"data/{number:04}")
    for name in file_names("data"):
        Path(name).write_bytes(bytes(FILE_BYTES))
    for name, size in SIZES.items():
        with open(name, "wb") as file:
            for _ in range(size >> 20):
                file.write(b"x" * (1 << 20))
    Path("old.txt").write_text("old")
    os.mkdir("old")
    os.symlink("data", "link")
    os.sync()


def start(command: str, *flags: str) -> subprocess.Popen[str]:
    argv = [command, "run", "--sim", "1G", *flags, "--", sys.executable, "-B", SCRIPT, "serve"]
    pipe, none = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=none, text=True)


def ask(server: subprocess.Popen[str], piece: int, name: str) -> float:
    assert server.stdin and server.stdout
    print(piece, name, file=server.stdin, flush=True)
    return float(server.stdout.readline())


def measure_pair(command: str) -> dict[str, tuple[float, float]]:
    """For each kind of work, the ratio and the time that it is a ratio to."""
    found = {}
    with start(command, "--write-through=/", "--uploads") as plain, start(command) as private:
        for name in CHANGES:
            ask(private, 0, name)
            totals = {plain: 0.0, private: 0.0}
            pieces = ROUNDS * FILES // PIECE
            for piece in range(pieces):
                # Each reads other files than the one before it, which would have warmed them.
                for server in (plain, private) if piece % 2 else (private, plain):
                    offset = FILES // PIECE // 2 * (server is private)
                    totals[server] += ask(server, piece + offset, "read")
            found[name] = totals[private] / totals[plain], totals[plain] / pieces / PIECE
        small, large = (
            min(ask(private, 0, name) for _ in range(20))
            / min(ask(plain, 0, name) for _ in range(20))
            for name in SIZES
        )
        found["size"] = large / small, ask(plain, 0, "large") / 100
    return found


def main(build: str) -> int:
    command = os.path.abspath(f"{build}/bsguard")
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TMPDIR"] = folder
        os.mkdir(f"{folder}/work")
        os.chdir(f"{folder}/work")
        make_files()
        pairs = [measure_pair(command) for _ in range(PAIRS)]
    is_met = True
    for name in pairs[0]:
        ratios = sorted(pair[name][0] for pair in pairs)
        ratio, base = statistics.median(ratios), statistics.median(p[name][1] for p in pairs)
        what = (
            "mapping 1 GiB for update, over the same for 4 MiB"
            if name == "size"
            else f"{FILES:,} files, having {name}"
        )
        print(
            f"{what:52} {ratio:.3f}x ({ratios[0]:.3f} to {ratios[-1]:.3f}) of {base * 1e6:.1f} µs"
        )
        is_met &= ratio <= (MOST_GROWTH if name == "size" else MOST_RATIO)
    return not is_met


SCRIPT = os.path.abspath(__file__)
if __name__ == "__main__":
    serve() if sys.argv[1] == "serve" else sys.exit(main(sys.argv[1]))
