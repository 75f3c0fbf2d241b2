"""Computes an operation's small results on the host, exactly or from stand-ins."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import store
from .operation import Arguments, Keywords, Operation, forget_all, on_host
from .store import CHOSEN, COUNTED, EXACT, GUESSED, STOPPING, Known

# What their `self` held before does not matter.
OVERWRITING = re.compile(
    "(copy|fill|zero|random|uniform|normal|bernoulli|exponential|cauchy|geometric|log_normal"
    "|_foreach_zero|_foreach_copy)_"
)
COUNTING = re.compile(
    "(cum|nan)?sum_?|count_nonzero|bincount|histc|a?m(ax|in)|aminmax|scatter_add_?"
)
JOINING = re.compile("(bitwise|logical)_(and|or)_?")
# Their work grows faster than their operands do.
COSTLY = re.compile("mm|conv|dist|linalg|attention")
MOST_COSTLY_BYTES = 64 * 1024


def stand_in(tensor: Tensor, truth: bool = True) -> Known:
    """An unknown mask selects everything, which takes the most memory. Integers are zero."""
    is_mask = tensor.dtype == torch.bool
    value = torch.full((), is_mask and truth, dtype=tensor.dtype, device="cpu")
    return value.expand(tensor.shape), GUESSED if is_mask else CHOSEN


class Replay(Operation):
    may_skip = True

    def __init__(self, schema: Any, original: Any) -> None:
        super().__init__(schema, original)
        self.overwritten = [
            name
            for name in self.written
            if self.places[name][1].is_out or (name == "self" and OVERWRITING.fullmatch(self.name))
        ]
        self.read = [name for name in self.tensor_names if name not in self.overwritten]
        self.is_counting = bool(COUNTING.fullmatch(self.name))
        self.is_joining = bool(JOINING.fullmatch(self.name))
        self.is_costly = bool(COSTLY.search(self.name))

    @property
    def on_cpu(self) -> Any:
        return getattr(getattr(torch.ops.aten, self.name), self.schema.overload_name or "default")

    def is_worth_trying(self, inputs: list[Tensor]) -> bool:
        """Decides in about a microsecond for a large model's operations, which are not."""
        is_any_held = is_any_unknown = False
        for tensor in inputs:
            if not tensor.is_cuda or not tensor.numel():
                continue
            if not torch._C._has_storage(tensor):
                return False
            if store.key_of(tensor) in store.records:
                is_any_held = True
            elif store.is_float(tensor) or not store.is_small(tensor):
                return False
            else:
                is_any_unknown = True
                # A count must agree with what the same mask selects.
                is_any_held |= self.is_counting and tensor.dtype == torch.bool
            if self.is_costly and tensor.nbytes > MOST_COSTLY_BYTES:
                return False
        return is_any_held or not is_any_unknown

    def seed(self, args: Arguments, kwargs: Keywords) -> int | None:
        """Random values follow the card's generator, so that restoring its state repeats them."""
        if "generator" not in self.places:
            return None
        generator = self.argument("generator", args, kwargs)
        if generator is None:
            tensors = self.gather(self.tensor_names, args, kwargs)
            generator = torch.cuda.default_generators[max(t.get_device() for t in tensors)]
        offset = generator.get_offset() if generator.device.type == "cuda" else 0
        return hash((generator.initial_seed(), offset))

    def host_arguments(
        self, args: Arguments, kwargs: Keywords, convert: Callable[[str, Tensor], Any]
    ) -> Keywords:
        def converted(name: str, value: Any) -> Any:
            if isinstance(value, Tensor):
                return convert(name, value)
            if isinstance(value, list) and name in self.tensor_names:
                return [converted(name, item) for item in value]
            return torch.device("cpu") if isinstance(value, torch.device) else value

        given = (*zip(self.places, args), *kwargs.items())
        return {name: converted(name, value) for name, value in given}

    def compute(self, named: Keywords, seed: int | None) -> list[Tensor]:
        """The outputs, in the order of Operation.outputs."""
        if seed is not None:
            named["generator"] = torch.Generator("cpu").manual_seed(seed)
        return self.outputs((), named, self.on_cpu._op(**named))

    def evaluate(
        self, args: Arguments, kwargs: Keywords, known: dict[int, Known], seed: int | None
    ) -> list[Tensor]:
        def convert(name: str, tensor: Tensor) -> Tensor:
            if name in self.overwritten:
                return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
            values = known[id(tensor)][0]
            return values.clone() if name in self.written else values

        return self.compute(self.host_arguments(args, kwargs, convert), seed)

    def grade_of(self, grades: list[int]) -> int:
        grade = store.all_doubts(grades)
        if grade and self.is_counting:
            grade |= COUNTED
        if self.is_joining and grade & CHOSEN and EXACT in grades:
            grade |= STOPPING
        return grade

    def only_moves_guesses(self, inputs: list[Tensor], outputs: list[Tensor]) -> bool:
        """As when sampling puts an unknown mask in the made-up order of a sorted vocabulary."""
        mask = outputs[0]
        if mask.dtype != torch.bool or mask.nbytes <= MOST_COSTLY_BYTES or self.is_joining:
            return False
        records = [store.find(tensor) for tensor in inputs if tensor.is_cuda]
        whole = [record for record in records if record and record.holes is None]
        return 0 < len(whole) < len(records) and all(record.grade for record in whole)

    def replay(
        self, args: Arguments, kwargs: Keywords, outputs: list[Tensor], seed: int | None
    ) -> None:
        inputs = self.gather(self.read, args, kwargs)
        if not inputs and len(outputs) == 1 and self.overwritten:
            return self.make_later(args, kwargs, outputs[0], seed)
        if self.only_moves_guesses(inputs, outputs):
            return forget_all(outputs)
        known: dict[int, Known] = {}
        unknown = []
        for tensor in inputs:
            found = store.read(tensor)
            if found is None:
                if store.is_float(tensor) or all(map(store.is_float, outputs)):
                    return forget_all(outputs)
                unknown.append(tensor)
            known[id(tensor)] = found or stand_in(tensor)
        results = self.evaluate(args, kwargs, known, seed)
        grades = [known[id(tensor)][1] for tensor in inputs if tensor.is_cuda]
        grade = self.grade_of(grades)
        # One count over another is a share, such as an accuracy, and is no size.
        if self.name == "div" and store.is_float(outputs[0]) and len(grades) == 2:
            grade &= ~COUNTED
        if self.is_joining and len(unknown) == 1 and unknown[0].dtype == torch.bool:
            # True or anything is true, and false and anything is false.
            known[id(unknown[0])] = stand_in(unknown[0], truth=False)[0], EXACT
            if torch.equal(results[0], self.evaluate(args, kwargs, known, seed)[0]):
                grade = self.grade_of([grade for _, grade in known.values()]) & ~STOPPING
        for output, values in zip(outputs, results):
            is_alike = len(outputs) == len(results) and values.shape == output.shape
            if is_alike and output.is_cuda and not (unknown and store.is_float(output)):
                store.write(output, values, grade)
            else:
                forget_all([output])

    def make_later(
        self, args: Arguments, kwargs: Keywords, output: Tensor, seed: int | None
    ) -> None:
        named = self.host_arguments(args, kwargs, lambda name, tensor: None)
        name, shape, dtype = self.overwritten[0], output.shape, output.dtype
        is_list = isinstance(named[name], list)

        def source() -> Known | None:
            blank = torch.empty(shape, dtype=dtype, device="cpu")
            with contextlib.suppress(Exception):
                return self.compute({**named, name: [blank] if is_list else blank}, seed)[0], EXACT
            return None

        store.write_later(output, source)

    def give_up(self, args: Arguments, kwargs: Keywords, outputs: list[Tensor]) -> None:
        forget_all(outputs)

    def follow(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        inputs = self.gather(self.read, args, kwargs)
        is_tried = self.is_worth_trying(inputs)
        seed = self.seed(args, kwargs) if is_tried else None
        shapes = [tensor.shape for tensor in inputs] if is_tried else None
        result = self.launch(keyset, args, kwargs)
        outputs = self.outputs(args, kwargs, result)
        try:
            # A few operations in place broadcast by resizing an input.
            is_tried = is_tried and shapes == [tensor.shape for tensor in inputs]
            if is_tried and any(map(store.is_small, outputs)):
                with on_host():
                    self.replay(args, kwargs, outputs, seed)
            else:
                self.give_up(args, kwargs, outputs)
        except Exception:
            # The CPU lacks some types and modes, and checks indices that were only guessed.
            forget_all(outputs)
        return result


class Histogram(Replay):
    """Mixtures of experts count integers with histc, which only the card takes."""

    def compute(self, named: Keywords, seed: int | None) -> list[Tensor]:
        named.pop("out", None)
        return [torch.histc(named.pop("self").double(), **named)]
