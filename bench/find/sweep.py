"""Times a sweep of eight rows beside single searches, with default flags on simulated cards.

usage: sweep.py BUILD, with a Python that has TRL and PEFT."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MOST_RATIO = 4
ROWS_APART = [0, 3, 5, 6]  # each set of options once, and each card twice
SAMPLES, TOKENS, WORDS = 4096, 1024, 1000
MAKE_LLAMA = Path(__file__).resolve().parents[2] / "tests/recipes/programs/make_llama.py"
GRID = ["--sim", "a100-40g,a100-80g", "--vary", "lora=true,false", "--vary", "ckpt=true,false"]
SFT = [sys.executable, "-m", "trl.scripts.sft", "--model_name_or_path", "stub"]
SFT += ["--dtype", "bfloat16", "--use_peft", "{lora}", "--gradient_checkpointing", "{ckpt}"]
SFT += ["--per_device_train_batch_size", "{batch}", "--output_dir", "{tmp}"]


def run_in(folder: Path, build: Path, *command: object) -> str:
    env = {**os.environ, "TMPDIR": str(folder), "HF_HOME": str(folder / "huggingface")}
    env |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "USE_HUB_KERNELS": "NO"}
    env |= {"PYTHONPATH": str(build / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def prepare(folder: Path, build: Path) -> list[str]:
    """Returns the command, having run it once so that its data is tokenised for all alike."""
    run_in(folder, build, sys.executable, MAKE_LLAMA, "config", WORDS, "wide")
    run_in(folder, build, sys.executable, "-m", "bsguard.stub_model", "config", "stub")
    words, generator = [f"w{number}" for number in range(WORDS)], random.Random(0)
    texts = [" ".join(generator.choices(words, k=TOKENS)) for _ in range(SAMPLES)]
    (folder / "data").mkdir()
    (folder / "data/train.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in texts))
    command = [*SFT, "--dataset_name", str(folder / "data")]
    first = filled(command, {"lora": "true", "ckpt": "true", "batch": "1", "tmp": "first"})
    run = [build / "bsguard", "run", "--sim", "h100", "--write-through", folder, "--"]
    run_in(folder, build, *run, *first, "--max_steps", 1)
    return command


def filled(command: list[str], values: dict[str, str]) -> list[str]:
    return [values.get(word[1:-1], word) if word.startswith("{") else word for word in command]


def timed(folder: Path, build: Path, verb: str, *words: str) -> tuple[float, dict[str, Any]]:
    start = time.monotonic()
    output = run_in(folder, build, build / "bsguard", verb, "--json", "-", *words)
    return time.monotonic() - start, json.loads(output)


def compare(folder: Path, build: Path, command: list[str]) -> float:
    """Prints a line, and returns the ratio."""
    seconds, sweep = timed(folder, build, "sweep", *GRID, "--", *command)
    rows = sweep["rows"]
    if not all(row["batch"] for row in rows):
        sys.exit("a row has no answer")
    apart = [
        timed(folder, build, "find", "--sim", row["card"], "--", *filled(command, row["values"]))
        for row in (rows[number] for number in ROWS_APART)
    ]
    one = statistics.mean(each for each, _ in apart)
    runs = statistics.mean(len(row["trials"]) for row in rows)
    runs_apart = statistics.mean(len(report["trials"]) for _, report in apart)
    print(
        f"the sweep took {seconds:.0f} s, {seconds / one:.2f} times one search's "
        f"{one:.0f} s, and {runs:.1f} runs a row against {runs_apart:.1f}\n"
        f"  its batches: {[row['batch'] for row in rows]}\n"
        f"  rows {[number + 1 for number in ROWS_APART]} alone: {[r['batch'] for _, r in apart]}",
        flush=True,
    )
    return seconds / one


def main() -> None:
    build, processors = Path(sys.argv[1]).resolve(), len(os.sched_getaffinity(0))
    print(f"simulated cards, {processors} processors")
    with tempfile.TemporaryDirectory() as name:
        command = prepare(Path(name), build)
        ratio = compare(Path(name), build, command)
    if ratio > MOST_RATIO:
        sys.exit(f"the sweep took more than {MOST_RATIO} times one search")


if __name__ == "__main__":
    main()
