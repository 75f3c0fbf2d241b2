"""Times torture's default cases beside two modes of them started cold, one after another.

usage: case_time.py BUILD, with a Python that has PyTorch and accelerate."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_RATIO = 0.25
SCRIPT = [sys.executable, str(Path(__file__).resolve().with_name("halving.py"))]
COLD = ["--mode", "both", "--start", "cold", "--parallel", "1"]


def torture(build: Path, flags: list[str], words: list[str]) -> tuple[int, float]:
    """The cases, and their seconds from the end of the clean run."""
    env = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with tempfile.TemporaryDirectory() as folder:
        command = [str(build / "bsguard"), "torture", "--sim", "t4", "--json", "out.json", *flags]
        with subprocess.Popen(
            [*command, "--", *SCRIPT, *words],
            cwd=folder,
            env=env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            lines = [(line, time.monotonic()) for line in process.stderr or []]
        end = time.monotonic()
        result = json.loads(Path(folder, "out.json").read_text())
    if process.returncode or result["verdicts"]["not-reached"]:
        sys.exit("a sound handler did not pass:\n" + "".join(line for line, _ in lines))
    return len(result["cases"]), end - next(at for line, at in lines if "the clean run" in line)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    print(f"simulated t4, {len(os.sched_getaffinity(0))} processors")
    print(f"{'handler':>10} {'cold cases':>11} {'seconds':>8} {'default':>8} {'seconds':>8} ratio")
    ratios = []
    for name in ("own", "accelerate"):
        cold_cases, cold_seconds = torture(build, COLD, [name])
        cases, seconds = torture(build, [], [name])
        ratios.append(seconds / cold_seconds)
        print(
            f"{name:>10} {cold_cases:11} {cold_seconds:8.1f} {cases:8} {seconds:8.1f} "
            f"{ratios[-1]:5.2f}",
            flush=True,
        )
    if max(ratios) > MOST_RATIO:
        sys.exit(f"the default cases took more than {MOST_RATIO} of the cold ones' time")


if __name__ == "__main__":
    main()
