"""Runs many of PyTorch's operations, forward and backward, and prints those that fail as JSON.

Many go through CUB or Thrust, which choose their kernels by the card's architecture.
"""

import json

import torch
from torch import nn
from torch.nn import functional

torch.set_default_device("cuda")
COUNT = 100_000
x = torch.rand(COUNT, requires_grad=True)
matrix = torch.rand(512, 4096, requires_grad=True)
index = torch.zeros(COUNT, dtype=torch.long)
tokens = torch.zeros(8, 2048, dtype=torch.long)
images = torch.rand(4, 8, 32, 32, requires_grad=True)
heads = torch.rand(2, 4, 128, 64, dtype=torch.half, requires_grad=True)


def optimize(kind, **options):
    layer = nn.Linear(64, 64)
    optimizer = kind(layer.parameters(), **options)
    layer(torch.rand(8, 64)).sum().backward()
    nn.utils.clip_grad_norm_(layer.parameters(), 1)
    optimizer.step()


def autocast(dtype):
    with torch.autocast("cuda", dtype):
        return nn.TransformerEncoderLayer(64, 4, batch_first=True)(torch.rand(2, 16, 64))


OPERATIONS = {
    "mask": lambda: x[x == 0],
    "nonzero": lambda: x.nonzero(),
    "masked_select": lambda: x.masked_select(x > 0),
    "masked_scatter": lambda: x.masked_scatter(x > 0, x.detach()),
    "cumsum": lambda: x.cumsum(0),
    "cumprod": lambda: x.detach().cumprod(0),
    "cummax": lambda: x.cummax(0).values,
    "logcumsumexp": lambda: x.logcumsumexp(0),
    "sort": lambda: x.sort().values,
    "sort rows": lambda: matrix.sort(stable=True).values,
    "sort long rows": lambda: x.view(4, -1).sort().values,
    "topk": lambda: x.topk(100).values,
    "kthvalue": lambda: matrix.kthvalue(7).values,
    "median": lambda: x.median(),
    "unique": lambda: index.unique(return_inverse=True)[0],
    "unique_consecutive": lambda: index.unique_consecutive(),
    "searchsorted": lambda: torch.searchsorted(x.detach(), x.detach()),
    "histc": lambda: x.detach().histc(10, 0, 1),
    "randperm": lambda: torch.randperm(COUNT),
    "multinomial": lambda: matrix.detach().multinomial(4, replacement=True),
    "index": lambda: x[index],
    "index_put": lambda: x.index_put((index,), x, accumulate=True),
    "index_add": lambda: x.index_add(0, index, x),
    "scatter_reduce": lambda: x.scatter_reduce(0, index, x, "amax"),
    "gather": lambda: x.gather(0, index),
    "embedding": lambda: nn.Embedding(1000, 64)(tokens),
    "embedding_bag": lambda: nn.EmbeddingBag(1000, 64)(tokens),
    "reductions": lambda: matrix.var(0).amax() + matrix.norm() + matrix.logsumexp(1).mean(),
    "matmul": lambda: matrix @ matrix.T,
    "batched half matmul": lambda: heads @ heads.mT,
    "softmax": lambda: matrix.softmax(1),
    "cross_entropy": lambda: functional.cross_entropy(matrix, index[:512]),
    "layer_norm": lambda: nn.LayerNorm(4096)(matrix),
    "rms_norm": lambda: nn.RMSNorm(4096)(matrix),
    "dropout": lambda: functional.dropout(matrix),
    "attention": lambda: functional.scaled_dot_product_attention(heads, heads, heads),
    "convolution": lambda: nn.Conv2d(8, 8, 3)(images),
    "transposed convolution": lambda: nn.ConvTranspose2d(8, 8, 3)(images),
    "batch_norm": lambda: nn.BatchNorm2d(8)(images),
    "group_norm": lambda: nn.GroupNorm(2, 8)(images),
    "pooling": lambda: functional.adaptive_avg_pool2d(functional.max_pool2d(images, 2), 3),
    "interpolate": lambda: functional.interpolate(images, scale_factor=2, mode="bilinear"),
    "float16": lambda: autocast(torch.float16),
    "bfloat16": lambda: autocast(torch.bfloat16),
    "fused AdamW": lambda: optimize(torch.optim.AdamW, fused=True),
    "foreach SGD": lambda: optimize(torch.optim.SGD, momentum=0.9, foreach=True),
}

failures = {}
for name, operation in OPERATIONS.items():
    try:
        result = operation()
        if result is not None and result.requires_grad:
            result.sum().backward()
        torch.cuda.synchronize()
    except Exception as error:
        failures[name] = str(error).splitlines()[0]
print(json.dumps({"count": len(OPERATIONS), "failures": failures}))
