"""A pytest suite of TEST_COUNT tests of each kind, on one of torchvision's models."""

import os
from typing import Any

import pytest
import torch
import torchvision

many = pytest.mark.parametrize("number", range(int(os.environ["TEST_COUNT"])))


@pytest.fixture(scope="session")
def model() -> Any:
    return torchvision.models.googlenet(aux_logits=False, init_weights=False).cuda()


def step(model: Any) -> None:
    model(torch.randn(8, 3, 224, 224, device="cuda")).sum().backward()
    model.zero_grad()


@many
def test_plain(model: Any, number: int) -> None:
    step(model)


@many
@pytest.mark.gpu_memory_limit("4G")
def test_marked(model: Any, number: int) -> None:
    step(model)


@many
def test_retried(model: Any, out_of_memory: Any, number: int) -> None:
    with out_of_memory(), pytest.raises(torch.OutOfMemoryError):
        step(model)
    step(model)
