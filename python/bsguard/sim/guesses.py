"""Results for unknown inputs that keep a program on the path of a real run."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from . import store
from .operation import Arguments, Keywords, forget_all, on_host
from .replay import Replay
from .store import CHOSEN, FINITE, Known


class Choice(Replay):
    """Picks indices by value. Among unknown values, it picks each index in turn.

    That routes tokens evenly over experts. It starts in the middle of a vocabulary, since the
    tokens that end a text lie near its ends, and where no number of beams puts another's start."""

    FIRST = 0.618
    may_skip = False

    def give_up(self, args: Arguments, kwargs: Keywords, outputs: list[Tensor]) -> None:
        forget_all(outputs)
        source, indices = args[0], outputs[-1]
        if indices.dtype != torch.int64 or not indices.numel():
            return
        dim = self.argument("dim", args, kwargs) if "dim" in self.places else -1
        count = source.numel() if dim is None or not source.dim() else source.shape[dim]
        shape = indices.shape
        dim = dim if dim is not None and len(shape) == source.dim() > 0 else None

        def spread() -> Known:
            picks = torch.arange(shape.numel(), device="cpu").add_(int(count * self.FIRST)) % count
            if dim is None:
                return picks.view(shape), CHOSEN
            sizes = list(shape)
            sizes.append(sizes.pop(dim))
            return picks.view(sizes).movedim(-1, dim), CHOSEN

        with on_host():
            store.write_later(indices, spread, CHOSEN)

    def is_worth_trying(self, inputs: list[Tensor]) -> bool:
        with on_host():
            return super().is_worth_trying(inputs) and store.read(inputs[0]) is not None


class FiniteTest(Replay):
    """Unknown numbers are taken to be finite, or programs would stop for a loss that is not.

    isfinite and isinf are made of comparisons of a tensor with itself and with infinity."""

    may_skip = False

    def give_up(self, args: Arguments, kwargs: Keywords, outputs: list[Tensor]) -> None:
        forget_all(outputs)
        if not store.is_float(args[0]) or outputs[0].dtype != torch.bool:
            return
        if self.name.startswith("is"):
            truth = False
        elif args[1] is args[0]:
            truth = self.name == "eq"
        elif isinstance(args[1], float) and args[1] == math.inf:
            truth = self.name == "ne"
        else:
            return
        with on_host():
            store.write_later(outputs[0], lambda: (torch.tensor(truth, device="cpu"), FINITE))
