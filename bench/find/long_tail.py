"""Trains BERT for three epochs on texts with a long tail, and evaluates and saves after each.

usage: long_tail.py BATCH SAMPLES. With 0 samples it only trains, on like batches with no loader."""

import itertools
import random
import sys

import torch
from torch.utils import data
from transformers import BertConfig, BertForSequenceClassification

LONGEST, EPOCHS, VALIDATION_SAMPLES = 512, 3, 5000
# As in a trial, so that both searches meet the same memory.
WORST_EVERY = 4


class Texts(data.Dataset):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> torch.Tensor:
        length = 1 + int(random.Random(index).lognormvariate(4, 0.8))
        return torch.ones(min(length, LONGEST), dtype=torch.long)


def loader(count: int, batch: int, shuffle: bool) -> data.DataLoader:
    texts = Texts(count)
    # Shuffling by a permutation would itself take longer with more samples.
    sampler = data.RandomSampler(texts, replacement=True) if shuffle else None
    return data.DataLoader(texts, batch, sampler=sampler, collate_fn=pad)


def pad(texts: list[torch.Tensor]) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(texts, batch_first=True)


def main() -> None:
    batch, count = map(int, sys.argv[1:])
    config = BertConfig(num_hidden_layers=6)
    with torch.device("cuda"):
        model = BertForSequenceClassification(config)
    optimizer = torch.optim.AdamW(model.parameters())

    def step(tokens: torch.Tensor) -> None:
        model(tokens.cuda()).logits.mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    texts, draw = Texts(0), random.Random(0)
    for number in itertools.count(1) if not count else ():
        samples = [texts[draw.randrange(10**9)] for _ in range(batch)]
        if number % WORST_EVERY == 0:
            samples[0] = torch.ones(LONGEST, dtype=torch.long)
        step(pad(samples))
    training, validation = loader(count, batch, True), loader(VALIDATION_SAMPLES, batch, False)
    for _ in range(EPOCHS):
        model.train()
        for tokens in training:
            step(tokens)
        model.eval()
        with torch.no_grad():
            for tokens in validation:
                model(tokens.cuda())
        torch.save(model.state_dict(), "last.pt")


if __name__ == "__main__":
    main()
