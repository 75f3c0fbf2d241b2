"""A training loop that prints nothing and never ends.  usage: endless.py CASE BATCH"""

import itertools
import os
import random
import sys

import torch
from torch import nn

random.seed(0)
WIDTH = 2048  # each layer's weight is 16 MiB
case, batch = sys.argv[1], int(sys.argv[2])
rank = int(os.environ.get("LOCAL_RANK", 0))
torch.cuda.set_device(rank)
torch.set_default_device(f"cuda:{rank}")

layers = [nn.Linear(WIDTH, WIDTH) for _ in range(4)]
if case == "deep":
    layers += [layer for _ in range(60) for layer in (nn.LayerNorm(WIDTH), nn.GELU())]
model = nn.Sequential(*layers)
if case == "long-initialisation":
    for _, parameter in itertools.product(range(60), model.parameters()):
        nn.init.trunc_normal_(parameter)
if case == "ranks":
    torch.distributed.init_process_group("nccl")
    model = nn.parallel.DistributedDataParallel(model, device_ids=[rank])
    ballast = torch.empty(rank * batch << 20, dtype=torch.uint8)  # only rank 1 runs out
optimizer = torch.optim.Adam(model.parameters())


def loss():
    length = random.randint(1, 8) if case == "variable-length" else 1
    return nn.functional.cross_entropy(
        model(torch.randn(4 * length, WIDTH)), torch.zeros(4 * length, dtype=torch.long)
    )


if case == "validation-first":
    with torch.no_grad():
        for _ in range(50):
            loss()
for step in itertools.count(1):
    held = torch.empty(batch << 18, dtype=torch.uint8)
    loss().backward()
    if step % (32 if case == "accumulate-32" else 1) == 0:
        optimizer.step()
        optimizer.zero_grad()
