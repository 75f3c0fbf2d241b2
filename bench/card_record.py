"""Asks a card how it behaves, and keeps the answers in one small JSON file. For gpu-check.sh."""

from __future__ import annotations

import argparse
import datetime
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]

MIB = 1 << 20
REHEARSAL_CARD = "a100-40g"
CONTEXT_QUESTION = "card in use with one context, MiB"
WORKLOAD_DIR = Path(__file__).resolve().parent / "workloads"
ANSWER_STEPS = 50
# How far the simulator may be from a card, as a part of the card's figure.
TOLERANCES = {"total_bytes": 0.02, "context_bytes": 0.15, "peak_bytes": 0.10}


class CheckFailed(Exception):
    pass


@dataclass
class Card:
    """The machine's first GPU, or the simulated card with this name."""

    build: Path
    simulated: str | None

    def run(self, *argv: object, **env: str) -> str:
        # Trainer would otherwise spread its batch over every GPU that it can see.
        first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        with tempfile.TemporaryDirectory() as folder:
            result = subprocess.run(
                [str(word) for word in argv],
                env={**os.environ, "CUDA_VISIBLE_DEVICES": first, "TMPDIR": folder, **env},
                cwd=folder,
                capture_output=True,
                text=True,
            )
        if result.returncode:
            last_lines = "\n".join(result.stderr.splitlines()[-12:])
            where = self.simulated or "the GPU"
            raise CheckFailed(f"exit {result.returncode} on {where}: {result.args}\n{last_lines}")
        return result.stdout

    def bsguard(self, command: str, *args: object, **env: str) -> str:
        card = ["--sim", self.simulated] if self.simulated else []
        return self.run(self.build / "bsguard", command, *card, *args, **env)

    def report(self, command: str, *args: object, **env: str) -> Record:
        document: Record = json.loads(self.bsguard(command, "--json", "-", *args, **env))
        return document


def matching_card(build: Path, product: str) -> str:
    """The simulated card of that name, or else one with the first GPU's compute capability, which
    decides the kernels chosen."""
    rows = subprocess.check_output([build / "bsguard", "run", "--sim", "list"], text=True)
    table = [re.split(r"\s{2,}", row) for row in rows.splitlines()]
    for row in table:
        if product.removesuffix(" (simulated)") in row:
            return row[0]
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", "--id=0"]
    capability = subprocess.check_output(query, text=True).strip()
    for row in table:
        if capability in row:
            return row[0]
    raise CheckFailed(f"no simulated card has compute capability {capability}")


def identify(card: Card) -> Record:
    doctor = card.report("doctor")
    device = doctor["devices"][0]
    return {
        "schema": 1,
        "simulated": doctor["simulated"],
        "card": device["name"],
        "total_bytes": device["total_bytes"],
        "driver": doctor["driver"]["release"],
        "cuda_version": doctor["driver"]["cuda_version"],
        "kernel": platform.release(),
    }


def ask_driver(card: Card) -> Record:
    """Each probe prints `question: answer`, and in brackets what need not be the same again."""
    bare: list[object] = [card.build / "tests/probe_bare"]
    text = (
        card.bsguard("run", "--", "env", "LD_PRELOAD=", *bare)
        if card.simulated
        else card.run(*bare)
    )
    text += card.bsguard("run", "--limit", "4G", "--", card.build / "tests/probe_guarded")
    print(text, end="", flush=True)
    answers = dict(line.split(": ", 1) for line in text.splitlines())
    return {"context_bytes": int(answers.pop(CONTEXT_QUESTION)) * MIB, "answers": answers}


def find_and_run(card: Card) -> Record:
    """On a GPU the answer is run with no guard, so that the card alone decides."""
    program = [sys.executable, WORKLOAD_DIR / "resnet50.py", "--batch-size"]
    search = ["--multiple-of", 8, "--confirm-steps", 30]
    report = card.report("find", *search, "--", *program, "{batch}", "--steps", 100_000)
    trials = []
    for trial in report["trials"]:
        speed = trial["samples_per_second"]
        kept = {key: trial[key] for key in ("batch", "verdict", "peak_bytes")}
        trials.append({**kept, "step_seconds": round(trial["batch"] / speed, 5) if speed else None})
        print(*trials[-1].values(), flush=True)
    answer = [*program, report["batch"], "--steps", ANSWER_STEPS]
    log = card.bsguard("run", "--", *answer) if card.simulated else card.run(*answer)
    if f"step {ANSWER_STEPS} " not in log:
        raise CheckFailed(f"batch {report['batch']} ended before step {ANSWER_STEPS}")
    print(f"batch {report['batch']} then ran for {ANSWER_STEPS} steps")
    found = {"batch": report["batch"], "limit_bytes": report["limit_bytes"], "trials": trials}
    return {"resnet50": found}


def is_close(kind: str, simulated: int, real: int) -> bool:
    return abs(simulated - real) <= TOLERANCES[kind] * real


def driver_differences(record: Record, build: Path) -> list[str]:
    """Where today's simulator does not do what the recorded card did."""
    card = Card(build, record["simulated_as"])
    ours = {**identify(card), **ask_driver(card)}
    differences = [
        f"{key}: the card had {record[key]}, the simulator has {ours[key]}"
        for key in ("total_bytes", "context_bytes")
        if not is_close(key, ours[key], record[key])
    ]
    for question, theirs in record["answers"].items():
        answer = ours["answers"].get(question, "nothing")
        if answer.split(" (")[0] != theirs.split(" (")[0]:
            differences.append(f"{question}: the card said '{theirs}', the simulator '{answer}'")
    return differences


def update(path: Path, fields: Record) -> None:
    """Adds to the record, one level deep, so that stages can run apart."""
    record = json.loads(path.read_text())
    for key, value in fields.items():
        record[key] = {**record.get(key, {}), **value} if isinstance(value, dict) else value
    path.write_text(json.dumps(record, indent=1) + "\n")


def begin(path: Path, card: Card) -> None:
    """Starts the record, or goes on with one of this same card and driver."""
    identity = identify(card)
    old = json.loads(path.read_text()) if path.exists() else identity
    changed = [key for key, value in identity.items() if old.get(key) != value]
    if changed:
        raise CheckFailed(f"{path} has another {changed[0]}; name a new file with --record")
    path.write_text(json.dumps(old))
    like = matching_card(card.build, identity["card"])
    update(path, {"simulated_as": like, "date": str(datetime.date.today())})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--record", type=Path, required=True)
    parser.add_argument("--rehearse", action="store_true", help="ask the simulator")
    parser.add_argument("task", choices=["begin", "driver", "find", "verdict"])
    parser.add_argument("words", nargs="*", help="for verdict: stage, verdict and failed tests")
    args = parser.parse_args()
    card = Card(args.build.resolve(), REHEARSAL_CARD if args.rehearse else None)
    try:
        if args.task == "begin":
            begin(args.record, card)
        elif args.task == "verdict":
            stage, verdict, *failed = args.words
            update(args.record, {"stages": {stage: {"verdict": verdict, "failed": failed}}})
        else:
            update(args.record, (ask_driver if args.task == "driver" else find_and_run)(card))
    except (CheckFailed, OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"card_record: {error}")


if __name__ == "__main__":
    main()
