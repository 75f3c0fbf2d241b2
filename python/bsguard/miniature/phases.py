"""Notes when the program evaluates, and what it was doing when it ran out of memory."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Hashable
from typing import Any

import torch

from . import trial
from .trial import around

# Gradients are off in these, though they are part of a training step.
TRAINING_FILES = (
    "/torch/optim/",
    "/torch/autograd/",
    "/torch/_library/autograd",
    "/torch/utils/checkpoint",
    "/torch/nn/utils/",
)
SAVING_WORDS = ("save", "state_dict")


def statistic(name: str, which: str) -> int:
    if not torch.cuda.is_initialized():
        return 0
    return int(torch.cuda.memory_stats_as_nested_dict().get(name, {}).get("all", {}).get(which, 0))


def tensor_bytes() -> int:
    """As they were asked for, so the same tensors come to the same in any blocks."""
    return statistic("requested_bytes", "current") or statistic("allocated_bytes", "current")


class Evaluation:
    """One that goes through a loader, after training has begun."""

    def __init__(self) -> None:
        trial.note("evaluating", trial.passes())

    def end(self, has_run: bool) -> None:
        trial.note("evaluated", int(has_run))


class Pause:
    """From a model's eval() to its train(). With tensors and no backward pass, it evaluated."""

    def __init__(self) -> None:
        self.passes = trial.passes()
        self.tensors = statistic("allocation", "allocated")
        self.peak_bytes = statistic("allocated_bytes", "peak")

    def end(self) -> None:
        if self.passes != trial.passes() or self.tensors == statistic("allocation", "allocated"):
            return
        peak_bytes = statistic("allocated_bytes", "peak")
        if self.passes:
            Evaluation().end(has_run=True)
        elif peak_bytes > self.peak_bytes:
            trial.note("early-evaluation", peak_bytes - statistic("allocated_bytes", "current"))


def has_switched_gradients_off() -> bool:
    """They are also off in any autograd.Function's forward, but so is the forward mode there."""
    by_program = torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()
    return by_program and not torch.is_grad_enabled()


def note_phase_of_failure(*_: Any) -> None:
    frame: Any = sys._getframe().f_back
    places = []
    while frame:
        places.append((frame.f_code.co_filename, frame.f_code.co_name))
        frame = frame.f_back
    is_training = any(part in file for file, _ in places for part in TRAINING_FILES)
    is_training |= torch._C._current_graph_task_id() != -1
    if any(word in name and "load" not in name for _, name in places for word in SAVING_WORDS):
        phase = "" if is_training else "saving"
    else:
        phase = "evaluation" if not is_training and has_switched_gradients_off() else ""
    trial.note("failed-in", phase if trial.passes() else "")


def cover(_: Any) -> None:
    pauses: weakref.WeakKeyDictionary[Any, Pause] = weakref.WeakKeyDictionary()

    @around(torch.optim.Optimizer, "__init__")
    def create(original: Any, /, *args: Any, **kwargs: Any) -> None:
        trial.note_once("optimizer")
        original(*args, **kwargs)

    if "run" not in trial.CHANGES:
        return

    @around(torch.nn.Module, "eval")
    def pause(original: Any, module: Any) -> Any:
        if not torch.compiler.is_compiling() and isinstance(module, Hashable):
            result = original(module)
            pauses.setdefault(module, Pause())
            return result
        return original(module)

    @around(torch.nn.Module, "train")
    def resume(original: Any, module: Any, mode: bool = True) -> Any:
        if (
            mode
            and not torch.compiler.is_compiling()
            and isinstance(module, Hashable)
            and module in pauses
        ):
            pauses.pop(module).end()
        return original(module, mode)

    def observe() -> None:
        if "cudaMallocAsync" not in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", ""):
            torch._C._cuda_attach_out_of_memory_observer(note_phase_of_failure)

    torch.cuda._lazy_call(observe)
