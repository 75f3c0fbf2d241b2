"""Records PyTorch's peak memory at every batch size, on the simulated GPU.

usage: bsguard run --sim a100-80g -- python bench/search/record_curves.py SET [NAME...]

Writes curves/SET/NAME-LIMITMIB.csv. Each size runs in a child forked before CUDA starts, so it
has an allocator of its own and PyTorch is imported once.
"""

import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
import torch._dynamo  # optimizers import it, which would be most of each child's time
import torchvision
from torch import nn

MIB = 1 << 20
STEPS = 3
# Sizes can fit again after one has failed, so recording stops only after this many in a row.
FAILURES_TO_STOP = 8

# The model, and a function from the batch size to its input.
Built = tuple[nn.Module, Callable[[int], torch.Tensor]]


def mlp(width: int, depth: int, rows: int) -> Built:
    layers = [m for _ in range(depth) for m in (nn.Linear(width, width), nn.GELU())]
    return nn.Sequential(*layers), lambda batch: torch.randn(batch * rows, width)


def transformer(width: int, depth: int, length: int, words: int) -> Built:
    layers = [
        nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True)
        for _ in range(depth)
    ]
    model = nn.Sequential(nn.Embedding(words, width), *layers, nn.Linear(width, words))
    return model, lambda batch: torch.randint(words, (batch, length))


def convnet(channels: int, depth: int, side: int) -> Built:
    layers: list[nn.Module] = []
    for i in range(depth):
        before, after = channels << (i - 1) if i else 3, channels << i
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
        layers += [nn.MaxPool2d(2)]
    head = nn.Linear(after * (side >> depth) ** 2, 100)
    model = nn.Sequential(*layers, nn.Flatten(), head)
    return model, lambda batch: torch.randn(batch, 3, side, side)


def vision(name: str, side: int) -> Built:
    return torchvision.models.get_model(name), lambda batch: torch.randn(batch, 3, side, side)


@dataclass
class Case:
    build: Callable[[], Built]
    limit_mib: int
    amp: bool = False
    sgd: bool = False
    expandable: bool = False


SETS = {
    "tuning": {
        "mlp-deep": Case(partial(mlp, 2048, 8, 128), 2560),
        "mlp-wide-amp": Case(partial(mlp, 8192, 3, 256), 6144, amp=True),
        "encoder": Case(partial(transformer, 512, 3, 256, 8000), 6144),
        "encoder-amp": Case(partial(transformer, 768, 2, 512, 30000), 15360, amp=True),
        "encoder-expandable": Case(
            partial(transformer, 1024, 2, 128, 16000), 5120, expandable=True
        ),
        "conv-small": Case(partial(convnet, 48, 3, 128), 3072, sgd=True),
        "conv-amp": Case(partial(convnet, 64, 4, 192), 4096, amp=True),
        "alexnet": Case(partial(vision, "alexnet", 448), 3072),
    },
    "fresh": {
        "mlp-narrow": Case(partial(mlp, 1024, 12, 192), 4096, sgd=True),
        "mlp-wide": Case(partial(mlp, 6144, 4, 96), 5632),
        "mlp-amp": Case(partial(mlp, 3072, 6, 384), 6144, amp=True),
        "mlp-expandable": Case(partial(mlp, 4096, 5, 160), 4608, expandable=True),
        "encoder-small": Case(partial(transformer, 256, 4, 128, 5000), 4096),
        "encoder-long": Case(partial(transformer, 768, 4, 1024, 50000), 40960),
        "encoder-wide-amp": Case(partial(transformer, 2048, 3, 256, 32000), 22528, amp=True),
        "encoder-sgd": Case(partial(transformer, 640, 3, 384, 12000), 11264, sgd=True),
        "encoder-amp-expandable": Case(
            partial(transformer, 512, 4, 512, 20000), 16384, amp=True, expandable=True
        ),
        "conv-large": Case(partial(convnet, 96, 3, 224), 15360),
        "conv-expandable": Case(partial(convnet, 32, 5, 256), 8192, expandable=True),
        "vgg11": Case(partial(vision, "vgg11", 224), 11264, sgd=True),
        "squeezenet-amp": Case(partial(vision, "squeezenet1_1", 384), 4096, amp=True),
        "resnet34": Case(partial(vision, "resnet34", 448), 12288),
        "resnet50-amp": Case(partial(vision, "resnet50", 384), 8192, amp=True, sgd=True),
        "mobilenet": Case(partial(vision, "mobilenet_v2", 288), 8192),
    },
}


class Row(NamedTuple):
    batch: int
    fits: int
    peak_mib: int
    retries: int


def train(case: Case, batch: int) -> None:
    with torch.device("cuda"):
        model, draw = case.build()
    if case.sgd:
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    else:
        optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(STEPS):
        with torch.device("cuda"):
            inputs = draw(batch)
        with torch.autocast("cuda", torch.bfloat16, enabled=case.amp):
            logits = model(inputs).flatten(0, -2)
            labels = torch.zeros(len(logits), dtype=torch.long, device="cuda")
            loss = nn.functional.cross_entropy(logits, labels)
        del logits
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def measure(case: Case, batch: int) -> Row:
    os.environ.pop("BSSIM_DIR", None)
    os.environ.update(BSSIM_MEMORY=str(case.limit_mib * MIB), BSSIM_CONTEXT="0")
    if case.expandable:
        torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
    try:
        train(case, batch)
        fits = 1
    except torch.OutOfMemoryError:
        fits = 0
    stats = torch.cuda.memory_stats()
    return Row(batch, fits, stats["reserved_bytes.all.peak"] // MIB, stats["num_alloc_retries"])


def measure_in_child(case: Case, batch: int) -> Row:
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.write(writer, " ".join(map(str, measure(case, batch))).encode())
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        fields = pipe.read().split()
    os.waitpid(child, 0)
    if not fields:
        sys.exit(f"batch {batch} failed, and not for lack of memory")
    return Row(*map(int, fields))


def record(case: Case, path: Path) -> None:
    rows: list[Row] = []
    while len(rows) < FAILURES_TO_STOP or any(row.fits for row in rows[-FAILURES_TO_STOP:]):
        rows.append(measure_in_child(case, len(rows) + 1))
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [Row._fields, *rows]))
    print(f"{path.name}: {len(rows)} sizes", flush=True)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in SETS or "BSSIM_MEMORY" not in os.environ:
        sys.exit(__doc__)
    cases, folder = SETS[sys.argv[1]], Path(__file__).parent / "curves" / sys.argv[1]
    for name in sys.argv[2:] or cases:
        record(cases[name], folder / f"{name}-{cases[name].limit_mib}.csv")


if __name__ == "__main__":
    main()
