"""A PyTorch loop: `layers` of 16 MiB with Adam, and 1 MiB of input for each sample."""

import sys

import torch


def forward(model, batch):
    return model(torch.empty(128 * batch, 2048, device="cuda")).sum()


batch, layers, steps = map(int, sys.argv[1:])
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, device="cuda") for _ in range(layers)))
optimizer = torch.optim.Adam(model.parameters())
for _ in range(steps):
    forward(model, batch).backward()
    optimizer.step()
    optimizer.zero_grad()
