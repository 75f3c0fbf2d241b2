"""What libbsguard-torch.so adds to making and freeing one tensor, on the simulator.

usage: TORCH_PYTHON tensor_cost.py BUILD

Three processes (bare, with the library, and traced) take turns at short rounds. They share one
core, and the result is the median difference, so that other work on the machine slows all alike.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

MOST_NS = 500
ROUNDS = 2000
TENSORS = 200


def serve_rounds() -> None:
    import torch

    make = torch.empty(1, device="cuda").new_empty
    for _ in sys.stdin:
        start_ns = time.perf_counter_ns()
        for _ in range(TENSORS):
            make(256)
        print((time.perf_counter_ns() - start_ns) / TENSORS, flush=True)


def start(build: Path, *flags: str) -> "subprocess.Popen[str]":
    run = [str(build / "bsguard"), "run", "--sim", "a100-40g", "--log-level", "quiet", *flags]
    argv = [*run, "--", sys.executable, __file__, "--serve"]
    return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def time_round(server: "subprocess.Popen[str]") -> float:
    assert server.stdin and server.stdout
    print(file=server.stdin, flush=True)
    return float(server.stdout.readline())


def main(build: Path) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as folder:
        # A rule on sites loads the library, and is never asked: each tensor comes from the cache.
        rule = "site=0000000000000000"
        report = Path(folder, "report.json")
        flags = [[], ["--inject", rule, "--json", str(report)], ["--explain"]]
        servers = [start(build, *some) for some in flags]
        rounds = [[time_round(server) for server in servers] for _ in range(ROUNDS)]
        for server in servers:
            server.communicate()
        if not (json.loads(report.read_text())["pytorch"] or {}).get("live_peak_bytes"):
            sys.exit("the library saw no tensor, so there was nothing to measure")
    bare_ns = median(without for without, _, _ in rounds)
    added_ns = median(with_it - without for without, with_it, _ in rounds)
    traced_ns = median(traced - without for without, _, traced in rounds)
    print(
        f"One tensor, made and freed: {bare_ns:.0f} ns; "
        f"libbsguard-torch.so adds {added_ns:.0f} ns, and --explain {traced_ns:.0f} ns"
    )
    if added_ns > MOST_NS:
        sys.exit(f"that is more than {MOST_NS} ns")


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve_rounds()
    else:
        main(Path(sys.argv[1]))
