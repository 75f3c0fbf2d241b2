"""Compares simulated memory with nvidia-smi readings of MLPs trained on a real A100.

Run it on a simulated A100: `make bench-a100 A100_CSV=FILE`. FILE has the columns inputs,
layer_widths, batch and nvidia_smi_mib. One constant, for the context, is fitted on the first rows,
and the rest are predicted.
"""

import argparse
import csv
import multiprocessing
import os
import statistics
import sys
from typing import NamedTuple

import torch

MIB = 1 << 20
SAMPLES = 4096
FITTED_ROWS = 20
MAX_ROWS = 10_000
TARGET_MEDIAN_MIB, TARGET_WORST_PERCENT = 2, 3


class Row(NamedTuple):
    widths: list[int]
    batch: int
    measured_mib: int


def read_rows(path: str) -> list[Row]:
    rows = []
    with open(path, newline="", encoding="utf-8-sig") as file:
        for fields in csv.DictReader(file, restval=""):
            widths = [int(fields["inputs"]), *map(int, fields["layer_widths"].split())]
            rows.append(Row(widths, int(fields["batch"]), int(fields["nvidia_smi_mib"])))
            if len(widths) < 2 or min(*widths, rows[-1].batch, rows[-1].measured_mib) < 1:
                raise ValueError(f"row {len(rows)} needs a layer, and only positive numbers")
            if len(rows) > MAX_ROWS:
                raise ValueError(f"it has more than {MAX_ROWS} rows")
    if len(rows) <= FITTED_ROWS:
        raise ValueError(f"it needs more than {FITTED_ROWS} rows")
    return rows


def simulated_mib(row: Row) -> float:
    """What training adds to the card's used memory. Needs a process that has not used CUDA."""
    free_before, _ = torch.cuda.mem_get_info()
    layers = []
    for inputs, outputs in zip(row.widths, row.widths[1:]):
        layers += [torch.nn.Linear(inputs, outputs, device="cuda"), torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.Adam(model.parameters())

    # Memory settles within a few steps, so an epoch is cut to those and its short last batch.
    full_batches, short_batch = divmod(SAMPLES, row.batch)
    epoch = [row.batch] * min(full_batches, 4) + [short_batch] * (short_batch > 0)
    for batch in epoch * 3:
        samples = torch.empty(batch, row.widths[0], device="cuda")
        labels = torch.zeros(batch, dtype=torch.long, device="cuda")
        optimizer.zero_grad()
        logits = model(samples)
        loss = torch.nn.functional.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
    return float(free_before - torch.cuda.mem_get_info()[0]) / MIB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    path = parser.parse_args().csv
    try:
        rows = read_rows(path)
    except KeyError as column:
        parser.error(f"{path} has no column {column}")
    except (OSError, ValueError, csv.Error) as error:
        parser.error(f"cannot use {path}: {error}")

    # PyTorch kept cuBLAS's workspaces when the readings were taken; recent versions free them.
    os.environ.setdefault("TORCH_CUBLAS_WORKSPACE_CACHE", "1")
    # An optimizer imports much on first use; the forked workers should inherit that.
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).zero_grad()
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        simulated = pool.map(simulated_mib, rows, chunksize=1)

    gaps = [row.measured_mib - mib for row, mib in zip(rows, simulated)]
    context_mib = statistics.median(gaps[:FITTED_ROWS])
    errors = [abs(gap - context_mib) for gap in gaps[FITTED_ROWS:]]
    median = statistics.median(errors)
    worst = max(100 * error / row.measured_mib for error, row in zip(errors, rows[FITTED_ROWS:]))
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    print(f"context, fitted on {FITTED_ROWS} rows: {context_mib:g} MiB")
    print(f"on the other {len(errors)} rows: {errors.count(0)} exact")
    print(f"  median error {median:g} MiB (target: at most {TARGET_MEDIAN_MIB})")
    print(f"  worst error {worst:.2f}% (target: at most {TARGET_WORST_PERCENT})")
    print(f"  largest error {max(errors):g} MiB")
    return 0 if median <= TARGET_MEDIAN_MIB and worst <= TARGET_WORST_PERCENT else 1


if __name__ == "__main__":
    sys.exit(main())
