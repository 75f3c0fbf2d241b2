"""Embeds texts in batches that toma halves until they fit."""

import torch
from toma import toma
from torch import nn

model = nn.Sequential(nn.Embedding(100, 512), nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512))
model.cuda()
texts = torch.zeros(64, 1024, dtype=torch.long)


@toma.batch(initial_batchsize=32)
@torch.no_grad()
def embed(batch_size):
    vectors = [model(tokens.cuda()).mean(1).cpu() for tokens in texts.split(batch_size)]
    print("embedded at", batch_size)
    return torch.cat(vectors)


embed()
