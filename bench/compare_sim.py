"""Runs the PyTorch workloads on this machine's GPU and on the simulator, and compares their peaks.

Context memory is left out of both. The simulator's peak is the worse of its two readings of
one-byte values, as in `bsguard find`.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from card import MIB, REHEARSAL_CARD, WORKLOAD_DIR, Card, CheckFailed, Record, matching_card
from card_record import TOLERANCES, is_close, update

# Each fits a 16 GiB card.
WORKLOADS = [
    "resnet50.py --batch-size 64",
    "hf_trainer.py --model gpt2 --batch-size 4",
    "hf_trainer.py --model llama --precision fp16 --batch-size 2",
    "lightning_encoder.py --batch-size 64",
]
# A real cuBLAS allocates these for the forward and the backward pass, so they are in a card's peak.
# The simulator counts them with the context. By capability, where they have been measured.
CUBLAS_BYTES = {90: 2 * 66 * MIB}


def peak_bytes(card: Card, python: str, workload: str, read_byte: int = 0) -> int:
    script, *arguments = workload.split()
    command = ["--overhead", 0, "--", python, WORKLOAD_DIR / script, *arguments]
    report = card.report("run", *command, BSSIM_READ_BYTE=str(read_byte))
    return int(report["devices"][0]["peak_bytes"])


def simulated_peak_bytes(card: Card, python: str, workload: str) -> int:
    return max(peak_bytes(card, python, workload, read_byte) for read_byte in (0, 1))


def peak_differences(record: Record, build: Path, python: str) -> list[str]:
    """The recorded peaks that today's simulator misses."""
    card = Card(build, record["simulated_as"])
    buffers = CUBLAS_BYTES.get(record["capability"], 0)
    peaks = {name: simulated_peak_bytes(card, python, name) + buffers for name in record["peaks"]}
    return [
        f"{workload}: the card took {real} bytes, the simulator takes {peaks[workload]}"
        for workload, real in record["peaks"].items()
        if not is_close("peak_bytes", peaks[workload], real)
    ]


def versions() -> dict[str, str]:
    wanted = ("torch", "torchvision", "transformers", "lightning")
    found = {each.name: each.version for each in importlib.metadata.distributions()}
    return {"python": platform.python_version(), **{n: found[n] for n in wanted if n in found}}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--card", help="the simulated card (default: one like the GPU)")
    parser.add_argument(
        "--tolerance",
        type=float,
        default=100 * TOLERANCES["peak_bytes"],
        help="in percent (default: %(default).0f)",
    )
    parser.add_argument("--rehearse", action="store_true", help="simulate both sides")
    parser.add_argument("--record", type=Path, help="add the GPU's peaks to gpu-check.sh's record")
    args = parser.parse_args()
    build = args.build.resolve()
    gpu = Card(build, (args.card or REHEARSAL_CARD) if args.rehearse else None)
    try:
        like = Card(build, args.card or matching_card(build, gpu.identity()))
    except (OSError, CheckFailed, subprocess.CalledProcessError) as error:
        parser.error(f"cannot tell which card to simulate, so use --card: {error}")

    real_title = "REHEARSAL" if args.rehearse else "GPU"
    print(f"{'peak MiB':<62}{like.simulated:>10}{real_title:>10}{'error':>8}", flush=True)
    failed = False
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
        pending = [pool.submit(simulated_peak_bytes, like, sys.executable, w) for w in WORKLOADS]
        for workload, reading in zip(WORKLOADS, pending):
            try:
                real = peak_bytes(gpu, sys.executable, workload)
                if args.record:
                    update(args.record, {"versions": versions(), "peaks": {workload: real}})
                simulated = reading.result()
            except CheckFailed as error:
                print(f"{workload}: {error}", flush=True)
                failed = True
                continue
            percent = 100 * (simulated - real) / real
            failed |= abs(percent) > args.tolerance
            figures = f"{simulated / MIB:>10.0f}{real / MIB:>10.0f}{percent:>+7.1f}%"
            print(f"{workload:<62}{figures}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
