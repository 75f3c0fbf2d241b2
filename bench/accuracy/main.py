"""Rebuilds published measurements of real cards on the simulator, and prints how far off it is.

DATA holds any of the files named in SUITES; docs/contributing.md gives their columns.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from rows import Row, read_rows

GPUMEMNET = "[GPUMemNet](https://github.com/itu-rad/GPUMemNet)"
PEFT = "[PEFT](https://github.com/huggingface/peft/tree/main/method_comparison)"
LIGER = "[Liger-Kernel](https://github.com/linkedin/Liger-Kernel)"
TIMM = "[timm](https://github.com/huggingface/pytorch-image-models/tree/main/results)"
NANOGPT = "[modded-nanogpt](https://github.com/KellerJordan/modded-nanogpt)"
DEFAULT_HEADROOM = 0.05


class Suite(NamedTuple):
    title: str
    file: str
    source: str
    rebuild: str  # the module and function
    card: str
    metric: str
    real: str  # the column with the measured MiB, if there is one
    numbers: str
    texts: str = ""
    context: str = ""  # of the authors' software, where the metric includes it
    rows: slice = slice(None)
    is_old: bool = False  # also run with the old PyTorch


IMAGES = "channels size batch samples"
SMI = "nvidia-smi", "real_nvidia_smi_mib"
CONV = Suite(
    *("Conv stacks, not tuned on", "gpumemnet_cnn", GPUMEMNET, "gpumemnet conv_stack", "a100-40g"),
    *(*SMI, f"{IMAGES} classes", "widths activation batch_norm dropout real_status", "1760M"),
    rows=slice(1, None, 2),
)
LLAMA = Suite(
    *("Llama 3.2 3B", "peft_llama", PEFT, "peft_rows llama", "l40s-48g"),
    *("reserved", "real_reserved_mib", "", "peft_config"),
)
LAYERS = Suite(
    *("Single layers", "liger", LIGER, "liger layer", "a100-80g"),
    *("allocated", "real_allocated_mib", "x", "name"),
)
SUITES = [
    CONV,
    CONV._replace(title="Conv stacks, tuned on", rows=slice(0, None, 2)),
    Suite(
        *("ImageNet models, tuned on", "gpumemnet_imagenet", GPUMEMNET, "gpumemnet imagenet"),
        *("a100-40g", *SMI, IMAGES, "model", "1760M"),
    ),
    Suite(
        *("Image models", "timm_batch", TIMM, "timm_rows train", "rtx3090-24g", "fits or not", ""),
        *("size batch", "model layout real_status", "1490M"),
    ),
    Suite(
        *("Transformers", "gpumemnet_transformer", GPUMEMNET, "gpumemnet transformer", "a100-40g"),
        *(*SMI, "classes width layers heads feed_forward length vocabulary samples batch"),
        context="1429M",
    ),
    LLAMA,
    LLAMA._replace(title="FLUX.2-klein", file="peft_flux", rebuild="peft_rows flux"),
    LAYERS,
    LAYERS._replace(title="Single layers, PyTorch 2.6", is_old=True),
    Suite(
        *("A rank after NCCL starts", "nccl_start", NANOGPT, "nccl_rank start", "h100-80g:8"),
        *("nvidia-smi", "real_other_ranks_median_mib", ""),
    ),
]


class Outcome(NamedTuple):
    errors: list[float]  # percent, of the rows that fitted the real card
    left_out: list[str]
    # Under the default headroom: how many were judged wrongly, and of how many.
    ooms_that_fit: tuple[int, int]
    fits_that_fail: tuple[int, int]


def simulate(suite: Suite, rows: list[Row], args: Any, *flags: str) -> list[dict[str, Any]]:
    """Rows that differ only in what was measured are run once."""
    inputs = f"{suite.numbers} {suite.texts}".replace("real_status", "").split()
    keys = [json.dumps({name: row[name] for name in inputs}) for row in rows]
    distinct = list(dict.fromkeys(keys))
    python = args.old_python if suite.is_old else sys.executable
    # The PyTorch of all these measurements kept cuBLAS's workspaces; recent releases free them.
    env = {
        "TORCH_CUBLAS_WORKSPACE_CACHE": "1",
        "BSSIM_CONTEXT": suite.context,
        "HF_HUB_OFFLINE": "1",
    }
    done = subprocess.run(
        [args.bsguard, "run", "--sim", suite.card, *flags, "--", python, "-B"]
        + [str(Path(__file__).with_name("worker.py")), *suite.rebuild.split()],
        input=f"[{','.join(distinct)}]",
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{suite.title} could not be rebuilt:\n{done.stderr[-2000:]}")
    results = dict(zip(distinct, map(json.loads, done.stdout.splitlines())))
    return [results[key] for key in keys]


def card_mib(suite: Suite, args: Any) -> int:
    listed = subprocess.check_output([args.bsguard, "run", "--sim", "list"], text=True)
    (line,) = (line for line in listed.splitlines() if line.startswith(f"{suite.card} "))
    return int(line.split(" MiB")[0].split()[-1])


def judge(suite: Suite, rows: list[Row], args: Any) -> Outcome:
    fitted = [row for row in rows if row.get("real_status", "ok") == "ok"] if suite.real else []
    errors, left_out = [], []
    for row, result in zip(fitted, simulate(suite, fitted, args) if fitted else []):
        if result["status"] not in ("ok", "oom"):
            left_out.append(f"{row.get('name', suite.file)}: {result['status']}")
            continue
        mib = result[suite.metric] if result["status"] == "ok" else card_mib(suite, args)
        errors.append(100 * (mib / float(row[suite.real]) - 1))
    pairs = []
    if "real_status" in suite.texts:
        limit = f"{int(card_mib(suite, args) * (1 - DEFAULT_HEADROOM))}M"
        results = simulate(suite, rows, args, "--limit", limit)
        pairs = [(row["real_status"], result["status"]) for row, result in zip(rows, results)]
        left_out += [f"{suite.file}: {ours}" for _, ours in pairs if ours not in ("ok", "oom")]
    ooms_that_fit, fits_that_fail = (
        (pairs.count(wrong), pairs.count(wrong) + pairs.count((wrong[0], wrong[0])))
        for wrong in [("oom", "ok"), ("ok", "oom")]
    )
    return Outcome(errors, left_out, ooms_that_fit, fits_that_fail)


def table_row(suite: Suite, outcome: Outcome) -> str:
    errors, figures = outcome.errors, [""] * 4
    if errors:
        figures = [
            f"{statistics.median(map(abs, errors)):.1f}%",
            f"{statistics.median(errors):+.1f}%",
            f"{min(errors):+.1f}% to {max(errors):+.1f}%",
            f"{sum(error < -10 for error in errors)} of {len(errors)}",
        ]
    wrong = [f"{count} of {total}" if total else "" for count, total in outcome[2:]]
    cells = [suite.title, suite.source, f"{suite.card}, {suite.metric}", *figures, *wrong]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--bsguard", default="bsguard")
    parser.add_argument("--old-python", help="one with PyTorch 2.6")
    args = parser.parse_args()
    work = []
    for suite in SUITES:
        path = args.data / f"{suite.file}.csv"
        if not path.exists() or (suite.is_old and not args.old_python):
            print(
                f"{suite.title}: skipped, with no {path.name} or no Python for it", file=sys.stderr
            )
            continue
        try:
            rows = read_rows(path, f"{suite.numbers} {suite.real}".split(), suite.texts.split())
        except (OSError, ValueError, csv.Error) as error:
            parser.error(f"cannot use {path}: {error}")
        work += [(suite, rows[suite.rows])] * bool(rows[suite.rows])
    if not work:
        parser.error(f"{args.data} has none of the files that docs/contributing.md lists")

    print("| Rows | Measured by | Card and figure | Median error | Median bias | Range ", end="")
    print("| Over 10% low | Real OOMs that fit | Real fits that fail |\n" + "|---" * 9 + "|")
    left_out, is_complete = [], True
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        outcomes = pool.map(lambda job: judge(job[0], job[1], args), work)
        for (suite, _), outcome in zip(work, outcomes):
            print(table_row(suite, outcome), flush=True)
            left_out += outcome.left_out
            is_complete &= any(
                [outcome.errors, outcome.ooms_that_fit[1], outcome.fits_that_fail[1]]
            )
    for reason in left_out:
        print(f"left out: {reason}", file=sys.stderr)
    return 0 if is_complete else 1


if __name__ == "__main__":
    sys.exit(main())
