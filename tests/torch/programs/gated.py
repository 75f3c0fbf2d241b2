"""Prints what the gate must leave as it is, and how many operations reached Python."""

import contextlib
import json
import sys

import torch
from torch import nn

calls = 0


def count(frame, event, argument):
    global calls
    calls += event == "call" and frame.f_code.co_name == "kernel"


def unknown(*shape):
    return torch.empty(*shape, device="cuda")


def peak_of_training():
    model = nn.TransformerEncoderLayer(512, 8, batch_first=True).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        with torch.autocast("cuda"):
            model(unknown(8, 128, 512)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    return torch.cuda.max_memory_allocated(), torch.cuda.memory_stats()["allocation.all.allocated"]


def overwritten():
    """Known values give way to unknown ones, however they are written."""
    known = [torch.full((2,), 7.0, device="cuda") for _ in range(5)]
    known[0].add_(unknown(2))
    torch.mul(unknown(2), 2, out=known[1])
    torch._foreach_add_([known[2]], [unknown(2)])
    known[3].copy_(unknown(2))
    torch.cat([known[4], unknown(2)])
    return [tensor.tolist() for tensor in known]


def after_an_error():
    with contextlib.suppress(torch.OutOfMemoryError):
        unknown(1 << 20, 1) * unknown(1, 1 << 20)
    return (torch.arange(3, device="cuda") * 2).tolist()


def after_backward():
    """What a backward pass knew must not pass to a new tensor at the same address."""
    weight = torch.ones(2, device="cuda", requires_grad=True)
    seen, other = set(), unknown(2)
    for _ in range(20):
        (weight * 3).sum().backward()
        weight.grad = None
        seen.update(value for tensor in [other + 1 for _ in range(4)] for value in tensor.tolist())
    return sorted(seen)


results = [peak_of_training(), overwritten(), after_an_error(), after_backward()]
left = unknown(1024, 1024)
sys.setprofile(count)
for _ in range(10):
    torch.cat([(left @ left).half() * 2, left.softmax(0).half()]).mean(0)
sys.setprofile(None)
print(json.dumps([results, calls]))
