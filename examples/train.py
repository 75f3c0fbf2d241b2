"""Trains a small language model on random tokens. It is the train.py of the manual's examples."""

import argparse
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader

WORDS, WIDTH, SAMPLES, EPOCHS = 32_000, 1024, 100_000, 2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--batch-size", type=int, default=8)
parser.add_argument("--length", type=int, default=512, help="tokens in a sample")
parser.add_argument("--amp", type=int, default=0, help="1 for mixed precision")
parser.add_argument("--accumulate", type=int, default=1, help="batches in an optimizer step")
parser.add_argument("--output-dir", type=Path, default=Path("trained"))
args = parser.parse_args()

with torch.device("cuda"):
    layers = [nn.TransformerEncoderLayer(WIDTH, 16, batch_first=True) for _ in range(2)]
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS))
optimizer = torch.optim.AdamW(model.parameters())
samples = torch.randint(WORDS, (args.length,)).expand(SAMPLES, -1)
args.output_dir.mkdir(parents=True, exist_ok=True)

for _ in range(EPOCHS):
    for step, batch in enumerate(DataLoader(samples, args.batch_size, shuffle=True), 1):
        tokens = batch.cuda()
        with torch.autocast("cuda", torch.bfloat16, enabled=bool(args.amp)):
            logits = model(tokens)
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())
        loss.backward()
        if step % args.accumulate == 0:
            optimizer.step()
            optimizer.zero_grad()
    torch.save(model.state_dict(), args.output_dir / "model.pt")
