"""An out-of-memory handler with a common mistake, for `bsguard torture` to find."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 1024), nn.GELU(), nn.Linear(1024, 1024)).cuda()


def learn(batch: int) -> None:
    model(torch.zeros(batch, 1024, device="cuda")).square().mean().backward()


try:
    learn(65536)
except torch.OutOfMemoryError:
    # The exception is still alive here, and its traceback holds the failed attempt's tensors.
    learn(32768)
