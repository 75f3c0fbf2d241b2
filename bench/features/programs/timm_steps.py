"""Trains one of timm's models on generated images.

usage: timm_steps.py MODEL BATCH STEPS [AROUND]. AROUND puts each step inside a use of the bsguard
module: limit, inject or usage."""

import contextlib
import sys
from collections.abc import Iterator

import timm
import timm.loss
import timm.optim
import torch


@contextlib.contextmanager
def around(use: str) -> Iterator[None]:
    import bsguard

    if use == "usage":
        yield
        bsguard.mark_step()
        bsguard.usage()
    else:
        with bsguard.limit("30G") if use == "limit" else bsguard.inject("min-size=30G"):
            yield


def main() -> None:
    name, batch, steps, *use = sys.argv[1:]
    model = timm.create_model(name).cuda()
    optimizer = timm.optim.create_optimizer_v2(model, "adamw", lr=1e-3)
    criterion = timm.loss.LabelSmoothingCrossEntropy()
    for _ in range(int(steps)):
        with around(*use) if use else contextlib.nullcontext():
            images = torch.randn(int(batch), *model.pretrained_cfg["input_size"], device="cuda")
            labels = torch.zeros(int(batch), dtype=torch.long, device="cuda")
            criterion(model(images), labels).backward()
            optimizer.step()
            optimizer.zero_grad()


if __name__ == "__main__":
    main()
