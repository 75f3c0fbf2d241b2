"""Has a plain loop do within the short run what it would first do at a late step.

The program's conditions are traced for a few steps. One that counts steps, and will go the other
way before the real run ends, is then made to go that way."""

from __future__ import annotations

import ast
import inspect
import math
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from . import source, trial
from .branches import Branch
from .trial import around

# It comes after the steps that a prediction rests on, and leaves some to show what it has changed.
# `LATER_BATCHES` holds two optimizer steps.
TURN_AT = max(trial.FIRST_BATCHES - 2 * trial.LATER_BATCHES, trial.FIRST_BATCHES * 2 // 3)
MEASURE_AT = TURN_AT - (trial.LATER_BATCHES + 1) // 2
WATCH_AT = max(1, MEASURE_AT - trial.LATER_BATCHES - 1)
# Time for a first optimizer step to come to the branch, and for two more.
END_AT = TURN_AT + trial.LATER_BATCHES * 3 // 2
SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def programs_frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        if source.is_programs(frame.f_code) and not frame.f_code.co_flags & SUSPENDS:
            yield frame
        frame = frame.f_back


def go_other_way(branch: Branch, frame: FrameType) -> None:
    """Only a line's start can be jumped to, so statements that follow their `if` are run here."""
    statements = branch.other_way()
    if statements[0].lineno in branch.lines:
        code = compile(ast.Module(statements, []), frame.f_code.co_filename, "exec")
        exec(code, frame.f_globals, frame.f_locals)
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of variables that are not yet bound
        frame.f_lineno = statements[0].lineno  # type: ignore[misc]


class Tracer:
    def __init__(self) -> None:
        self.branches: dict[CodeType, dict[int, Branch]] = {}
        self.last: dict[CodeType, Branch | None] = {}
        self.turning: set[Branch] = set()
        frames = list(programs_frames())
        self.loop_codes = {frame.f_code for frame in frames}
        self.start, self.rounds = (frames[0].f_code, frames[0].f_lineno), 0
        self.first_passes = trial.passes()
        self.most_passes: float = trial.RUN_STEPS * max(1, trial.LATER_BATCHES // 2 - 1)
        counts = [
            source.range_of(loop.iter, frame) if isinstance(loop, ast.For) else None
            for frame in frames
            for loop in source.loops_around(frame)
        ]
        self.most_rounds = math.prod(len(one) if one else math.inf for one in counts)
        for frame in frames:
            frame.f_trace = self.enter(frame)
        sys.settrace(self.enter)

    def count_round(self) -> None:
        """A round of the innermost loop may have several backward passes, as a GAN's has."""
        frame = next(programs_frames(), None)
        if frame and (frame.f_code, frame.f_lineno) == self.start:
            self.rounds += 1
            if self.most_rounds < math.inf:
                each = (trial.passes() - self.first_passes) / self.rounds
                self.most_passes = self.most_rounds * each

    def enter(self, frame: FrameType, *_: Any) -> Any:
        code = frame.f_code
        if not source.is_programs(code) or code.co_flags & SUSPENDS:
            return None
        if code not in self.branches:
            statements = source.statements_of(code)
            flags = source.stop_flags(statements)
            found = [
                Branch(node, flags)
                for node in statements
                if isinstance(node, (ast.If, ast.While)) and source.is_harmless(node.test)
            ]
            self.branches[code] = {line: branch for branch in found for line in branch.lines}
        return self.step if self.branches[code] else None

    def step(self, frame: FrameType, event: str, _: Any) -> Any:
        branch = self.branches[frame.f_code].get(frame.f_lineno) if event == "line" else None
        # A test of several lines is come to only once.
        before, self.last[frame.f_code] = self.last.get(frame.f_code), branch
        if not branch or branch is before or branch.is_hopeless:
            return self.step
        try:
            must_turn = self.visit(branch, frame, trial.passes())
        except Exception:  # the program's own test may stop short of that term
            branch.is_hopeless, must_turn = True, False
        if must_turn:
            trial.note_once("changed", "late")
            go_other_way(branch, frame)
        return self.step

    def passes_left(self, passes: int) -> float:
        ends = (one.ends_after for code in self.loop_codes for one in self.branches[code].values())
        return min([self.most_passes, *filter(None, ends)]) - passes

    def visit(self, branch: Branch, frame: FrameType, passes: int) -> bool:
        if branch in self.turning:
            return True
        if passes < MEASURE_AT or (passes < TURN_AT and not branch.ends_loop()):
            branch.watch(frame, passes)
            return False
        branch.is_hopeless = True
        if branch.ends_loop():
            turn = branch.turn(frame, self.most_passes - passes)
            branch.ends_after = passes + turn[0] if turn else None
            return False
        turn = branch.turn(frame, self.passes_left(passes) + 1) if branch.other_way() else None
        if not turn or passes + turn[0] < max(passes + 1, END_AT):  # never, or soon enough
            return False
        trial.note("late-pass", int(passes + turn[0]))
        if turn[1]:
            branch.is_hopeless = False
            self.turning.add(branch)
        return True

    def end(self) -> None:
        sys.settrace(None)
        for frame in programs_frames():
            frame.f_trace = None
            # That is a copy of its variables, which would keep this step's tensors for good.
            if sys.version_info < (3, 13) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
                frame.f_locals.clear()


def cover(torch: Any) -> None:
    if "late" not in trial.CHANGES or "run" not in trial.CHANGES:
        return
    tracer: Tracer | None = None
    has_begun = False

    @around(torch.autograd, "backward")
    def backward(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal tracer, has_begun
        result = original(*args, **kwargs)
        # A pass inside another, as under checkpointing, is on one of autograd's threads.
        if torch.compiler.is_compiling() or torch._C._current_graph_task_id() != -1:
            return result
        if tracer and trial.passes() >= END_AT:
            tracer.end()
            tracer = None
        elif tracer:
            tracer.count_round()
        elif not has_begun and trial.passes() >= WATCH_AT:
            has_begun = True
            # Under a trainer the loop is not the program's, and a debugger keeps its place.
            if not sys.gettrace() and any(map(source.loops_around, programs_frames())):
                tracer = Tracer()
        return result
