"""A small encoder whose handler halves the batch. With "accelerate", that library's does."""

import sys

import torch

layer = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True, device="cuda")
model = torch.nn.TransformerEncoder(layer, num_layers=4)
optimizer = torch.optim.AdamW(model.parameters())


def train(batch: int) -> None:
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(batch, 256, 256, device="cuda")).square().mean().backward()
        optimizer.step()


if "accelerate" in sys.argv:
    from accelerate import find_executable_batch_size

    find_executable_batch_size(train, starting_batch_size=32)()
else:
    for size in (32, 16, 8):
        try:
            train(size)
            break
        except torch.OutOfMemoryError:
            pass
