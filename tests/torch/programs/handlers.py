"""Out-of-memory handlers, sound and broken. The argument names the one to run."""

import sys

import torch
from torch import nn

net = nn.Sequential(*(nn.Linear(512, 512) for _ in range(8))).cuda()
kept = []


def loss_of(count):
    return net(torch.randn(count, 2048, 512, device="cuda")).sum()


def learn(count):
    loss_of(count).backward()


def predict(count):
    parts = []
    while len(parts) < 8:
        parts.append(torch.empty(count, 1 << 20, device="cuda"))


def retries_after(work=learn):
    try:
        return work(8)
    except torch.OutOfMemoryError:
        pass
    return work(4), work(4)


def retries_inside(work=learn):
    try:
        work(8)
    except torch.OutOfMemoryError:
        work(4), work(4)  # fails


def predicts_after():
    retries_after(predict)


def predicts_inside():
    retries_inside(predict)


def keeps_the_loss():
    for count in (8, 4):
        try:
            loss = loss_of(count)  # fails
            return torch.empty(count, 1 << 21, device="cuda"), loss.backward()
        except torch.OutOfMemoryError:
            if count == 4:
                raise


def keeps_the_errors():
    try:
        learn(8)
    except torch.OutOfMemoryError as error:
        kept.append(error)


def skips():
    try:
        learn(8)
    except torch.OutOfMemoryError:
        net.zero_grad()


def slips():
    try:
        loss = loss_of(8)
    except torch.OutOfMemoryError:
        del loss  # fails


def misses():
    try:
        learn(8)
    except MemoryError:  # fails
        learn(1)


def gives_up():
    try:
        learn(8)
    except torch.OutOfMemoryError as error:
        raise ValueError("use a smaller batch") from error


def splits_only_the_head():
    """What the body saved is still needed, and the head never fits."""
    features = net(torch.randn(8, 2048, 512, device="cuda"))
    for pieces in (1, 2):
        try:
            return sum(
                part.repeat(1, 1, 16).exp().sum() for part in features.chunk(pieces)
            ).backward()
        except torch.OutOfMemoryError:
            pass
    sys.exit(3)


for _ in range(3):
    net.zero_grad()
    globals()[sys.argv[1]]()
