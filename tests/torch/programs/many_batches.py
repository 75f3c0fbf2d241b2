"""Runs a model on many samples, and may train then.  usage: many_batches.py BATCH infer|train

Without training, a batch of 2 never ends."""

import sys

import torch
from torch import nn

batch = int(sys.argv[1])
model = nn.Sequential(*(m for _ in range(4) for m in (nn.Linear(512, 512), nn.GELU()))).cuda()
with torch.no_grad():
    for _ in range(0, 10**12 if sys.argv[1:] == ["2", "infer"] else 200_000, batch):
        model(torch.empty(batch, 512, 512, device="cuda"))
optimizer = torch.optim.SGD(model.parameters())
for _ in range(20 if sys.argv[2] == "train" else 0):
    model(torch.empty(batch, 512, 512, device="cuda")).sum().backward()
    optimizer.step()
