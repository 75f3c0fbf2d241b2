"""The operations through which values reach the program, or a tensor's shape."""

from __future__ import annotations

import re
import sys
from typing import Any

import torch
from torch import Tensor

from . import driver, store
from .operation import Arguments, Keywords, Operation, answering, forget_all, on_host, thread
from .replay import Replay, stand_in
from .store import CHOSEN, COUNTED, GUESSED, STOPPING, Known

A_COUNT = "an integer sum or another count"
# Programs skip the backward pass of a loss that is zero.
A_LOSS = 0.5
SCALERS = re.compile(r"(grad|loss)_scaler\.py$")


def read(tensor: Tensor) -> Known | None:
    try:
        with on_host():
            return store.read(tensor)
    except Exception:  # as in forget_all
        return None


def is_hidden() -> bool:
    """Whether we are inside a kernel whose own steps are not followed."""
    return thread.outer is not None and not thread.outer.is_open


def is_scoring() -> bool:
    """In a trial's evaluation, a count is of right answers. One that sizes anything does so in
    training too."""
    return not torch.is_grad_enabled() and driver.trial_passes() > 0


def note_size(operation: str) -> None:
    if operation == A_COUNT and thread.outer is None and is_scoring():
        return
    is_inside = thread.outer is not None and thread.outer.name in ("bincount", "repeat_interleave")
    driver.note("data-dependent", thread.outer.name if thread.outer and is_inside else operation)


def flag(value: bool, grade: int) -> bool:
    """A guessed flag is the user's to choose, unless it ends a loop or tests for finite numbers."""
    if not grade or thread.outer is not None:
        return value
    is_kept = grade & STOPPING or not grade & (GUESSED | CHOSEN)
    driver.note("guess-read" if is_kept else "byte-read")
    return value if is_kept else bool(driver.READ_BYTE)


def note_unknown(tensor: Tensor) -> None:
    driver.note("byte-read" if tensor.nbytes == 1 else "guess-read")
    if tensor.dtype in (torch.int32, torch.int64):
        note_size(A_COUNT)


def is_like_a_loss(tensor: Tensor) -> bool:
    """A number by itself, but not GradScaler's count of infinities, which must stay zero."""
    if tensor.numel() != 1 or not tensor.is_floating_point() or thread.outer is not None:
        return False
    frame: Any = sys._getframe()
    while frame and not SCALERS.search(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is None


class Item(Operation):
    insists = True

    def follow(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        tensor = args[0]
        known = read(tensor)
        if known is None and is_hidden():
            return self.original(keyset, *args, **kwargs)
        with answering():
            result = self.launch(keyset, args, kwargs)
        if known is None:
            note_unknown(tensor)
            return A_LOSS if is_like_a_loss(tensor) else result
        with on_host():
            value, grade = known[0].item(), known[1]
        if tensor.dtype == torch.bool:
            return flag(value, grade)
        if grade:
            driver.note("guess-read")
        if grade and (grade & COUNTED or not store.is_float(tensor)):
            note_size(A_COUNT)
        return value


class Equal(Operation):
    def follow(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        left, right = read(args[0]), read(args[1])
        if left is None or right is None:
            return self.launch(keyset, args, kwargs)
        with answering():
            self.launch(keyset, args, kwargs)
        with on_host():
            return flag(torch.equal(left[0], right[0]), left[1] | right[1])


class Copy(Replay):
    insists = True

    def follow(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        target, source = args[:2]
        if not target.is_cuda:
            return self.download(keyset, args, kwargs)
        if is_hidden():
            return self.original(keyset, *args, **kwargs)
        if source.is_cuda:
            return super().follow(keyset, args, kwargs)
        with answering():
            return super().follow(keyset, args, kwargs)

    def is_worth_trying(self, inputs: list[Tensor]) -> bool:
        return inputs[0].dtype == torch.bool or super().is_worth_trying(inputs)

    def replay(
        self, args: Arguments, kwargs: Keywords, outputs: list[Tensor], seed: int | None
    ) -> None:
        target, source = args[:2]
        known = store.read(source)
        # A mask that becomes numbers is about to be counted.
        if known is None and source.dtype == torch.bool != target.dtype:
            known = None if store.is_float(target) else stand_in(source)
        if known is None:
            return store.forget(target)
        is_overlapping = source.is_cuda and store.key_of(source) == store.key_of(target)
        store.write(target, known[0].clone() if is_overlapping else known[0], known[1])

    def download(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        target, source = args[:2]
        known = read(source)
        if known is None and is_hidden():
            return self.original(keyset, *args, **kwargs)
        with answering():
            result = self.launch(keyset, args, kwargs)
        if not target.is_cpu or not source.is_cuda:
            return result
        if known is None:
            note_unknown(source)
            if is_like_a_loss(source):
                with on_host():
                    target.fill_(A_LOSS)
            return result
        values, grade = known
        with on_host():
            if grade and source.dtype == torch.bool and source.numel() == 1:
                target.fill_(flag(bool(values), grade))
            else:
                target.copy_(values)
        if grade:
            driver.note("guess-read")
        # Predictions and generated tokens are read all the time, and size nothing.
        if grade & COUNTED and not grade & STOPPING and source.dtype != torch.bool:
            note_size(A_COUNT)
        return result


class Selection(Replay):
    """nonzero and unique, whose kernels count their results. Boolean indexing calls nonzero."""

    insists = True
    may_skip = False

    def guess(self, tensor: Tensor) -> Known | None:
        """What gives the longest result: everything true, and everything different."""
        if tensor.numel() * 8 > store.MOST_INTEGER_BYTES:
            return None
        if self.name == "nonzero":
            return torch.ones((), dtype=torch.bool, device="cpu").expand(tensor.shape), GUESSED
        return torch.arange(tensor.numel(), device="cpu").view(tensor.shape), CHOSEN

    def longest(self, args: Arguments, kwargs: Keywords, outputs: list[Tensor]) -> list[Any]:
        """The shapes for a tensor too large to guess."""
        source = args[0]
        if self.name == "nonzero":
            return [(source.numel(), source.dim())]
        dim = self.argument("dim", args, kwargs) if "dim" in self.places else None
        count = source.numel() if dim is None else source.shape[dim]
        has_counts = len(outputs) == 3 and self.argument("return_counts", args, kwargs)
        shapes = [(count,) if dim is None else source.shape, outputs[1].shape]
        return [*shapes, (count if has_counts else 0,)]

    def resize(self, output: Tensor, shape: Any) -> None:
        if output.shape == shape:
            return
        with on_host():
            output.resize_(shape)
            if self.name == "nonzero":  # the card's result is a transpose
                output.as_strided_(shape, (1, max(shape[0], 1)))

    def follow(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        source = args[0]
        held = read(source)
        with answering():
            result = self.launch(keyset, args, kwargs)
        outputs = self.outputs(args, kwargs, result)
        forget_all(outputs)
        results = None
        with on_host():
            known = held or self.guess(source)
            if known is not None:
                results = self.evaluate(args, kwargs, {id(source): known}, None)
        if known is None or known[1]:
            is_unique = self.name != "nonzero"
            note_size("unique" if is_unique else "nonzero or boolean indexing")
        if known is None or results is None:
            for output, shape in zip(outputs, self.longest(args, kwargs, outputs)):
                self.resize(output, shape)
            return result
        for position, (output, values) in enumerate(zip(outputs, results)):
            if self.is_wanted(position, args, kwargs):
                self.resize(output, values.shape)
                with on_host():
                    if held or not store.is_float(output):
                        store.write(output, values, known[1] and known[1] | COUNTED)
        return result

    def is_wanted(self, position: int, args: Arguments, kwargs: Keywords) -> bool:
        """The CPU fills in some outputs that the card leaves empty unless they are asked for."""
        switch = (None, "return_inverse", "return_counts")[position]
        return switch is None or bool(self.argument(switch, args, kwargs))


class SelfSizing(Replay):
    """bincount and repeat_interleave, which work out their size with operations that we follow."""

    is_open = True
    may_skip = False

    def follow(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        source = args[0]
        if self.name == "repeat_interleave" and read(source) is None:
            with on_host():
                store.write(source, torch.ones((), dtype=source.dtype, device="cpu"), CHOSEN)
        return super().follow(keyset, args, kwargs)
