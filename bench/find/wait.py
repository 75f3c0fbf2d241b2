"""Times `bsguard find` beside the tools that search from inside a program, on a simulated card.

usage: wait.py BUILD, with a Python that has Lightning and accelerate."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CARD = "t4"
ROUNDS = 3
LASTING_STEPS = 500
MOST_RATIO = 1.0
SCRIPT = [sys.executable, str(Path(__file__).resolve().with_name("tuned_encoder.py"))]
FIND, TUNER = "bsguard find", "Lightning's Tuner"


def commands(bsguard: str) -> dict[str, list[str]]:
    run = [bsguard, "run", "--sim", CARD, "--", *SCRIPT, "--choose"]
    find, program = [bsguard, "find", "--sim", CARD], ["--", *SCRIPT, "--batch-size", "{batch}"]
    return {
        TUNER: [*run, "power"],
        f"{TUNER}, binsearch": [*run, "binsearch"],
        "accelerate's find_executable_batch_size": [*run, "accelerate"],
        FIND: [*find, *program],
        f"{FIND} --within 5%": [*find, "--within", "5%", *program],
        f"{FIND} --start cold": [*find, "--start", "cold", *program],
    }


def run_in(folder: str, command: list[str]) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, "TMPDIR": folder, "HF_HUB_OFFLINE": "1"}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def choose(folder: str, command: list[str]) -> tuple[float, int]:
    """The seconds that a tool takes from start to exit, and its answer."""
    start = time.monotonic()
    result = run_in(folder, command)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")
    return time.monotonic() - start, int(result.stdout.split()[-1])


def lasts(folder: str, bsguard: str, batch: int) -> bool:
    sizes = ["--batch-size", str(batch), "--steps", str(LASTING_STEPS)]
    result = run_in(folder, [bsguard, "run", "--sim", CARD, "--", *SCRIPT, *sizes])
    if result.returncode and "out of memory" not in result.stderr:
        sys.exit(f"batch {batch} failed, and not for lack of memory:\n{result.stderr}")
    return f"step {LASTING_STEPS} " in result.stdout and not result.returncode


def main() -> None:
    bsguard = str(Path(sys.argv[1]).resolve() / "bsguard")
    tools = commands(bsguard)
    with tempfile.TemporaryDirectory() as folder:
        choose(folder, tools[TUNER])  # so that the first to be timed finds the files in memory too
        rounds = [{name: choose(folder, tools[name]) for name in tools} for _ in range(ROUNDS)]
        answers = {name: sorted({one[name][1] for one in rounds}) for name in tools}
        lasting = {n: lasts(folder, bsguard, n) for n in {n for ns in answers.values() for n in ns}}

    print(f"simulated {CARD}, {len(os.sched_getaffinity(0))} processors, median of {ROUNDS} rounds")
    print(f"{'tool':42} {'seconds':>7} {'÷ Tuner':>8} {'batch':>6}  lasts {LASTING_STEPS} steps")
    ratios = {n: statistics.median(one[n][0] / one[TUNER][0] for one in rounds) for n in tools}
    for name in tools:
        seconds = statistics.median(one[name][0] for one in rounds)
        batches = "/".join(map(str, answers[name]))
        verdicts = "/".join("yes" if lasting[batch] else "NO" for batch in answers[name])
        print(f"{name:42} {seconds:7.1f} {ratios[name]:8.2f} {batches:>6}  {verdicts}")
    if not all(
        lasting[batch] for name in tools if name.startswith(FIND) for batch in answers[name]
    ):
        sys.exit("an answer of find's did not last")
    if ratios[FIND] > MOST_RATIO:
        sys.exit(f"find took more than {MOST_RATIO} times the Tuner's time")


if __name__ == "__main__":
    main()
