"""Times what measuring samples and the run in miniature add to a search, at three sizes of data.

usage: miniature.py BUILD, with a Python that has transformers."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLES = [20_000, 2_000_000, 200_000_000]
ROUNDS = 3
MOST_RATIO = 1.5
# From the second size, which already uses up the budget, to the last.
MOST_GROWTH = 1.25
SCRIPT = [sys.executable, str(Path(__file__).resolve().with_name("long_tail.py"))]
# With no loader and this flag, nothing is measured and the answer only runs for its steps.
PLAIN = ["--confirm-steps", "100"]


def search(folder: str, build: Path, flags: list[str], *words: str) -> float:
    env = {**os.environ, "TMPDIR": folder, "HF_HUB_OFFLINE": "1", "USE_HUB_KERNELS": "NO"}
    env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [str(build / "bsguard"), "find", "--sim", "t4", "--json", "-", *flags, "--"]
    start = time.monotonic()
    result = subprocess.run(
        [*command, *SCRIPT, "{batch}", *words], cwd=folder, env=env, capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(f"a search failed:\n{result.stderr}")
    covered = set(json.loads(result.stdout)["covered"])
    if not flags and not {"largest-sample", "evaluation", "saving", "all-epochs"} <= covered:
        sys.exit(f"a search covered only {sorted(covered)}:\n{result.stderr}")
    return time.monotonic() - start


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        search(folder, build, PLAIN, "0")  # so that the first to be timed finds the files in memory
        rounds = [
            [search(folder, build, PLAIN, "0")]
            + [search(folder, build, [], str(count)) for count in SAMPLES]
            for _ in range(ROUNDS)
        ]
    print(f"simulated t4, {len(os.sched_getaffinity(0))} processors, median of {ROUNDS} rounds")
    print(f"{'samples':>12} {'seconds':>8} {'÷ plain':>8}")
    ratios = []
    for place, name in enumerate(["plain", *(f"{count:,}" for count in SAMPLES)]):
        ratios.append(statistics.median(one[place] / one[0] for one in rounds))
        print(
            f"{name:>12} {statistics.median(one[place] for one in rounds):8.1f} {ratios[-1]:8.2f}"
        )
    if max(ratios) > MOST_RATIO:
        sys.exit(f"a search took more than {MOST_RATIO} times the plain one")
    if ratios[-1] > MOST_GROWTH * ratios[-2]:
        sys.exit("the time grows with the data set")


if __name__ == "__main__":
    main()
