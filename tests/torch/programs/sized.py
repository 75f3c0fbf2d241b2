"""Trains a stock model for a few steps, and prints the true size of each use as JSON."""

import argparse
import json

import torch

parser = argparse.ArgumentParser()
parser.add_argument("model", choices=["gpt2", "resnet50"])
parser.add_argument("--batch", type=int, default=8)
parser.add_argument("--length", type=int, default=512)
parser.add_argument("--checkpointing", action="store_true")
parser.add_argument("--fused", action="store_true")
args = parser.parse_args()

if args.model == "gpt2":
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(use_cache=False)).cuda()
    if args.checkpointing:
        model.gradient_checkpointing_enable()
    batch = torch.zeros(args.batch, args.length, dtype=torch.long, device="cuda")

    def loss_of():
        return model(batch, labels=batch).loss
else:
    import torchvision

    model = torchvision.models.resnet50().cuda()
    batch = torch.zeros(args.batch, 3, 224, 224, device="cuda")

    def loss_of():
        return model(batch).mean()


optimizer = torch.optim.AdamW(model.parameters(), fused=args.fused or None)
for _ in range(4):
    before = torch.cuda.memory_allocated()
    loss = loss_of()
    activations = torch.cuda.memory_allocated() - before + batch.nbytes
    loss.backward()
    optimizer.step()
    # Kept, so that all of them are there at the peak.
    optimizer.zero_grad(set_to_none=False)
    del loss

state = [t for one in optimizer.state.values() for t in one.values() if t.is_cuda]
sizes = {
    "weights": sum(t.nbytes for t in [*model.parameters(), *model.buffers()]),
    "gradients": sum(p.grad.nbytes for p in model.parameters()),
    "optimizer": sum(t.nbytes for t in state),
    "activations": activations,
    "live_peak": torch.cuda.max_memory_allocated(),
    "reserved_peak": torch.cuda.max_memory_reserved(),
}
print(json.dumps(sizes))
