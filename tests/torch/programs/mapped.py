"""Prepares a table with and without the GPU, and trains.  usage: mapped.py BATCH FOLDER

Each preparation adds a line to FOLDER/calls. The table is in FOLDER/table."""

import sys
from pathlib import Path

import datasets
import torch

batch, folder = int(sys.argv[1]), Path(sys.argv[2])
model = torch.nn.Linear(1024, 1024, device="cuda")


def noted(name, rows):
    with open(folder / "calls", "a") as calls:
        print(name, file=calls)
    return {name: [number + 1 for number in rows["number"]]}


def on_card(rows):
    torch.ones(8, device="cuda")
    return noted("card", rows)


table = datasets.load_from_disk(folder / "table")
table = table.map(lambda rows: noted("host", rows), batched=True).map(on_card, batched=True)
assert table[2] == {"number": 2, "host": 3, "card": 3}
optimizer = torch.optim.SGD(model.parameters())
while True:
    model(torch.empty(batch, 4096, 1024, device="cuda")).sum().backward()
    optimizer.step()
