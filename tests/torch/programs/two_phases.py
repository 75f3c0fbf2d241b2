"""Trains for ever, with an optimizer's step that needs more than the passes of a small batch.

usage: two_phases.py FLAGS BATCH, where FLAGS says which it reads back: known or guessed.
"""

import sys

import torch
from torch import nn

flags, batch = sys.argv[1], int(sys.argv[2])
with torch.device("cuda"):
    model = nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(1024, 1024), nn.GELU())))
optimizer = torch.optim.AdamW(model.parameters())
while True:
    lengths = torch.arange(batch, device="cuda")
    loss = model(torch.randn(batch * 128, 1024, device="cuda")).mean()
    assert (lengths >= 0).all() and torch.isfinite(loss)
    if flags == "guessed" and loss > 10:
        print("a large loss")
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
