"""Times each feature through each interface, beside a baseline, and prints a Markdown table.

It needs a Python that has timm, torchvision, Transformers and Lightning, and exits 1 if a ratio is
above its target."""

from __future__ import annotations

import argparse
import fnmatch
import os
import sys
import tempfile
import time
from pathlib import Path

from feature_cases import CASES, Case
from feature_inputs import PYTHON
from feature_rig import Rig

IMPORTS = "import lightning, timm, torchvision; from transformers import T5Model, Trainer"
NOISE = 1.25  # by which a process's time may vary from run to run


def measure(rig: Rig, case: Case, size: int, most_ratio: float) -> tuple[float, float]:
    """The feature's seconds and its ratio. A narrow miss is timed once more."""
    with rig.until_timed:
        commands = case.commands(rig, size)
        feature, baseline = (rig.seconds(command) for command in commands)
        if 1 < feature / baseline / most_ratio < NOISE:
            feature, baseline = (rig.seconds(command, again=True) for command in commands)
    return feature, feature / baseline


def time_text(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def meets_targets(rig: Rig, case: Case) -> bool:
    """Prints its row."""
    small, large, unit = case.sizes
    cells, is_met = [], True
    for size, most_ratio in zip((small, large), case.most_ratios):
        seconds, ratio = measure(rig, case, size, most_ratio)
        cells.append(f"{ratio:.2f} ({time_text(seconds)}){' **missed**' * (ratio > most_ratio)}")
        is_met &= ratio <= most_ratio
    targets = ", ".join(f"{most:g}" for most in case.most_ratios)
    print_row(case.label, case.baseline, f"{small:,} and {large:,} {unit}", *cells, targets)
    return is_met


def main() -> None:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"rows: {', '.join(names)}")
    parser.add_argument("build", type=Path)
    parser.add_argument("rows", nargs="*", default=["*"], help="names, or patterns such as 'run-*'")
    args = parser.parse_args()
    chosen: set[str] = set()
    for pattern in args.rows:
        if not (matches := fnmatch.filter(names, pattern)):
            parser.error(f"no row is named {pattern}; there are {', '.join(names)}")
        chosen.update(matches)

    start = time.monotonic()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        rig = Rig(args.build.resolve(), Path(folder))
        rig.run(PYTHON, "-c", IMPORTS)  # so that the first to be timed finds the files in memory
        headings = ["Feature", "Baseline", "Inputs", "Small", "Ten times the usual", "Targets"]
        print_row(*headings)
        print("|---" * len(headings) + "|")
        missed = [one.name for one in CASES if one.name in chosen and not meets_targets(rig, one)]
    print(f"\n{len(os.sched_getaffinity(0))} processors, {time.monotonic() - start:.0f} s in all")
    if missed:
        sys.exit(f"above their targets: {' '.join(missed)}")


if __name__ == "__main__":
    main()
