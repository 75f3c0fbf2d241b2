"""Embeds texts in batches that torch-max-mem halves until they fit."""

import torch
from torch import nn
from torch_max_mem import maximize_memory_utilization

model = nn.Sequential(nn.Embedding(100, 512), nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512))
model.cuda()


@maximize_memory_utilization()
@torch.no_grad()
def embed(texts, batch_size):
    vectors = [model(tokens.cuda()).mean(1).cpu() for tokens in texts.split(batch_size)]
    print("embedded at", batch_size)
    return torch.cat(vectors)


embed(torch.zeros(64, 1024, dtype=torch.long), batch_size=32)
