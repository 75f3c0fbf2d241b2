"""Trains under accelerate's find_executable_batch_size, as its guide lays that out."""

import torch
from accelerate import Accelerator
from accelerate.utils import find_executable_batch_size
from torch import nn
from torch.utils.data import DataLoader

accelerator = Accelerator()


@find_executable_batch_size(starting_batch_size=32)
def train(batch_size):
    accelerator.free_memory()
    model = nn.Sequential(nn.Embedding(100, 512), nn.GELU(), nn.Linear(512, 512), nn.GELU())
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    loader = DataLoader(torch.zeros(64, 1024, dtype=torch.long), batch_size)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for tokens in loader:
        loss = model(tokens).square().mean()
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    print("trained at", batch_size)


train()
