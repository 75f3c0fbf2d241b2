"""For a PyTorch whose values cannot be followed. Its selections would count what no kernel has
computed, and come out empty, so these give the largest result instead."""

from __future__ import annotations

import warnings

import torch
from torch import Tensor

from . import driver

# The kernels stay registered for as long as this lives.
_library = torch.library.Library("aten", "IMPL")


def indices(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.int64)


def nonzero(mask: Tensor) -> Tensor:
    driver.note("data-dependent", "nonzero or boolean indexing")
    return indices(mask, mask.dim(), mask.numel()).t()


def unique(
    values: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    driver.note("data-dependent", "unique")
    inverse = indices(values, *values.shape) if return_inverse else indices(values, 0)
    return (
        values.new_empty(values.numel()),
        inverse,
        indices(values, values.numel() * return_counts),
    )


def install() -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        _library.impl("nonzero", nonzero, "CUDA")
        _library.impl("_unique2", unique, "CUDA")
