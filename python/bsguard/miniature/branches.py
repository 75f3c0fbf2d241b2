"""Tells from a few visits to an `if` whether a later step of the real run will go the other way."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable
from types import FrameType
from typing import Any

import torch

from . import source

# Each step ahead is tried, which takes a fraction of a microsecond.
MOST_VISITS_AHEAD = 1_000_000


class Branch:
    """An `if` or a `while`. A term of its test that rises by equal amounts is a step counter."""

    def __init__(self, node: ast.If | ast.While, stop_flags: set[str]) -> None:
        self.node, self.stop_flags = node, stop_flags
        self.lines = range(node.lineno, (node.test.end_lineno or 0) + 1)  # of its test
        self.terms, self.test = source.split(node.test)
        self.codes = [source.compiled(term) for term in self.terms]
        self.passes: list[int] = []
        self.numbers: list[list[int | None]] = [[] for _ in self.terms]
        self.outcomes: set[bool] = set()
        self.is_hopeless = False
        self.ends_after: float | None = None  # so many backward passes, if it ends a loop

    def values(self, frame: FrameType) -> list[Any]:
        values = [eval(code, frame.f_globals, frame.f_locals) for code in self.codes]
        if any(isinstance(value, torch.Tensor) for value in values):
            raise TypeError("to test a tensor would be work for the card")
        return values

    def watch(self, frame: FrameType, passes: int) -> None:
        values = self.values(frame)
        self.outcomes.add(bool(self.test(*values)))
        # One in an inner loop counts something else than steps.
        self.is_hopeless = len(self.outcomes) > 1 or passes in self.passes[-1:]
        self.passes.append(passes)
        for numbers, value in zip(self.numbers, values):
            numbers.append(value if type(value) is int else None)

    def passes_a_visit(self) -> float:
        return (self.passes[-1] - self.passes[0]) / (len(self.passes) - 1)

    def future_of(self, place: int, value: Any, frame: FrameType) -> Iterable[Any] | None:
        """A counter's value at this visit and at each later one; None for any other term."""
        numbers = [number for number in self.numbers[place] if number is not None]
        rises = [after - before for before, after in zip(numbers, numbers[1:]) if after > before]
        if len(numbers) < len(self.passes) or len(set(rises)) != 1:
            return None
        rise, share = rises[0], len(rises) / (len(numbers) - 1)
        future = (value + rise * int(visits * share) for visits in itertools.count())
        for loop in source.loops_around(frame):
            if isinstance(loop, ast.For) and (counted := source.range_of(loop.iter, frame)):
                index = loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target
                if ast.unparse(index) == ast.unparse(self.terms[place]):
                    return itertools.takewhile(counted.stop.__gt__, future)
        return future

    def turn(self, frame: FrameType, passes_left: float) -> tuple[float, bool] | None:
        """In how many passes it first goes the other way, and whether it then stays so."""
        if len(self.passes) < 2:
            return None
        values = self.values(frame)
        futures = [self.future_of(place, value, frame) for place, value in enumerate(values)]
        if not any(futures):
            return None
        columns = [future or itertools.repeat(value) for future, value in zip(futures, values)]
        visits = int(min(passes_left / self.passes_a_visit(), MOST_VISITS_AHEAD))
        outcomes = map(bool, itertools.islice(map(self.test, *columns), max(visits, 0)))
        for ahead, outcome in enumerate(outcomes):
            if outcome not in self.outcomes:
                stays = list(itertools.islice(outcomes, 1)) == [outcome]
                return ahead * self.passes_a_visit(), stays
        return None

    def other_way(self) -> list[ast.stmt]:
        return self.node.orelse if True in self.outcomes else self.node.body

    def ends_loop(self) -> bool:
        return isinstance(self.node, ast.While) or source.leaves(self.other_way(), self.stop_flags)
