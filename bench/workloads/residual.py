"""Trains a residual conv net on generated images, with nothing but PyTorch.

Its activations are many and small, so that even a large card's batch makes no huge tensor."""

import argparse
import time

import torch
from torch import nn

CHANNELS, SIDE, BLOCKS, CLASSES = 64, 56, 24, 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--steps", type=int, default=4)
    args = parser.parse_args()

    blocks = nn.ModuleList(
        nn.Sequential(
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1), nn.BatchNorm2d(CHANNELS), nn.ReLU()
        )
        for _ in range(BLOCKS)
    ).cuda()
    head = nn.Linear(CHANNELS, CLASSES).cuda()
    optimizer = torch.optim.SGD([*blocks.parameters(), *head.parameters()], lr=0.01, momentum=0.9)
    for step in range(1, args.steps + 1):
        hidden = torch.randn(args.batch_size, CHANNELS, SIDE, SIDE, device="cuda")
        labels = torch.randint(CLASSES, (args.batch_size,), device="cuda")
        for block in blocks:
            hidden = hidden + block(hidden)
        loss = nn.functional.cross_entropy(head(hidden.mean((2, 3))), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss.item():.4f} at {time.monotonic():.4f}", flush=True)


if __name__ == "__main__":
    main()
