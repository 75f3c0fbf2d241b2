"""Runs the PyTorch workloads on this machine's GPU and on the simulator, and compares their peaks.

Context memory is left out of both. The simulator's peak is the worse of its two readings of
one-byte values, as in `bsguard find`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Optional

MIB = 1 << 20
WORKLOAD_DIR = Path(__file__).resolve().parent / "workloads"
# Each fits a 16 GiB card.
WORKLOADS = [
    "resnet50.py --batch-size 64",
    "hf_trainer.py --model gpt2 --batch-size 4",
    "hf_trainer.py --model llama --precision fp16 --batch-size 2",
    "lightning_encoder.py --batch-size 64",
]


def matching_card(bsguard: Path) -> str:
    """A simulated card with this GPU's compute capability, which decides the kernels chosen."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", "--id=0"]
    capability = subprocess.check_output(query, text=True).strip()
    table = subprocess.check_output([bsguard, "run", "--sim", "list"], text=True)
    for line in table.splitlines():
        if capability in line.split():
            return line.split()[0]
    raise RuntimeError(f"no simulated card has compute capability {capability}; use --card")


def peak_mib(bsguard: Path, workload: str, card: Optional[str], read_byte: int = 0) -> float:
    script, *arguments = workload.split()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        guard = [str(bsguard), "run", "--overhead", "0", "--json", str(report)]
        guard += ["--sim", card] if card else []
        result = subprocess.run(
            [*guard, "--", sys.executable, WORKLOAD_DIR / script, *arguments],
            # Trainer would otherwise spread its batch over every GPU that it can see.
            env={**os.environ, "BSSIM_READ_BYTE": str(read_byte), "CUDA_VISIBLE_DEVICES": "0"},
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            last_lines = "\n".join(result.stderr.splitlines()[-6:])
            raise RuntimeError(f"failed on {card or 'the GPU'}:\n{last_lines}")
        return float(json.loads(report.read_text())["devices"][0]["peak_bytes"]) / MIB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--card", help="the simulated card (default: one like the GPU)")
    parser.add_argument("--tolerance", type=float, default=10, help="in percent (default: 10)")
    parser.add_argument("--rehearse", action="store_true", help="simulate both sides")
    args = parser.parse_args()
    bsguard = args.build.resolve() / "bsguard"
    try:
        card = args.card or ("a100-40g" if args.rehearse else matching_card(bsguard))
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        parser.error(f"cannot tell which card to simulate: {error}")

    real_card, real_title = (card, "REHEARSAL") if args.rehearse else (None, "GPU")
    print(f"{'peak MiB':<62}{card:>10}{real_title:>10}{'error':>8}", flush=True)
    failed = False
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
        pending = [[pool.submit(peak_mib, bsguard, w, card, b) for b in (0, 1)] for w in WORKLOADS]
        for workload, readings in zip(WORKLOADS, pending):
            try:
                real = peak_mib(bsguard, workload, real_card)
                simulated = max(reading.result() for reading in readings)
            except RuntimeError as error:
                print(f"{workload} {error}", flush=True)
                failed = True
                continue
            percent = 100 * (simulated - real) / real
            failed |= abs(percent) > args.tolerance
            print(f"{workload:<62}{simulated:>10.0f}{real:>10.0f}{percent:>+7.1f}%", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
