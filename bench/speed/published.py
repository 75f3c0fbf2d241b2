"""Reads published step times. docs/contributing.md gives the files' columns."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rows import Row, read_rows

JOB = "family batch length mode precision attention optimizer".split()
# Of NeuSight's models: the family, layers, width, heads and words.
NEUSIGHT = {
    "bert_large": ("bert", 24, 1024, 16, 30522),
    "gpt2_large": ("gpt2", 36, 1280, 20, 50257),
    "opt_13": ("opt", 24, 2048, 32, 50272),
}


class Measured(NamedTuple):
    suite: str
    card: str
    job: dict[str, str]
    seconds: float
    is_fitted: bool


def general(row: Row) -> Measured:
    job = {name: row[name] for name in JOB}
    job |= dict(pair.partition("=")[::2] for pair in row["config"].split())
    seconds = float(row["real_step_ms"]) / 1000
    return Measured(row["suite"], row["card"], job, seconds, row["use"] == "fit")


def of_timm(row: Row) -> Measured:
    attention = "eager" if row["pytorch"].startswith("1.") else "sdpa"
    optimizer = "sgd-momentum" if row["mode"] == "train" else "none"
    fixed = {"suite": "timm", "use": "test", "family": "timm", "precision": "amp-fp16"}
    config = f"name={row['model']} layout=nchw"
    own = {"length": row["image"], "attention": attention, "optimizer": optimizer, "config": config}
    return general(row | fixed | own)


def of_neusight(row: Row) -> Measured:
    family, layers, width, heads, words = NEUSIGHT[row["model"]]
    config = f"layers={layers} hidden={width} heads={heads} kv_heads={heads} ffn={4 * width} "
    config += f"vocab={words} tied=1 zero_grad=0" + " head=PreTraining" * (family == "bert")
    fixed = {"suite": "NeuSight", "use": "test", "mode": "fwdbwd", "precision": "fp32"}
    own = {"family": f"hf-{family}", "attention": "eager", "optimizer": "none", "config": config}
    return general(row | fixed | own)


# For each file: what reads a row, and its columns beside card, batch and real_step_ms.
FILES: dict[str, tuple[Callable[[Row], Measured], str]] = {
    "timm_speed.csv": (of_timm, "model image mode pytorch"),
    "neusight_speed.csv": (of_neusight, "model length"),
    "other_speed.csv": (general, f"suite use config {' '.join(JOB)}"),
}


def read(folder: Path) -> list[Measured]:
    found: list[Measured] = []
    for name, (convert, columns) in FILES.items():
        if (folder / name).exists():
            try:
                rows = read_rows(
                    folder / name, ["batch", "real_step_ms"], ["card", *columns.split()]
                )
                found += map(convert, rows)
            except KeyError as error:
                raise ValueError(f"{name}: the model {error} is not known") from None
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
    if not found:
        raise ValueError(f"it has none of {', '.join(FILES)}")
    return found
