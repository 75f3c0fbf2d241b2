"""Tests an out-of-memory handler, with no GPU needed:

pytest --bsguard-sim t4-16g examples/pytest_oom
"""

import pytest
import torch


def predict(model, batch):
    """The code under test: halves the batch until it fits. Returns the outputs, part by part."""
    try:
        with torch.no_grad():
            return [model(batch)]
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    return [output for half in batch.chunk(2) for output in predict(model, half)]


@pytest.fixture
def model():
    """Each sample's output takes 1 MiB."""
    return torch.nn.Linear(16, 1 << 18, device="cuda")


def test_the_chosen_line_raises_and_the_next_works(out_of_memory):
    with out_of_memory(), pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 28, device="cuda")
    assert torch.empty(1 << 28, device="cuda").is_cuda


def test_a_batch_that_does_not_fit_is_split(model, out_of_memory):
    batch = torch.zeros(512, 16, device="cuda")
    with out_of_memory("min-size=200M") as injection:
        outputs = predict(model, batch)
    assert injection.faults >= 3  # the whole batch, and each half
    assert [len(output) for output in outputs] == [128] * 4


def test_the_error_comes_out_when_nothing_fits(model, out_of_memory):
    batch = torch.zeros(512, 16, device="cuda")
    with out_of_memory(), pytest.raises(torch.OutOfMemoryError):
        predict(model, batch)


def test_what_was_freed_makes_room_for_a_retry(out_of_memory):
    spare = torch.empty(1 << 28, device="cuda")
    with out_of_memory(squeeze=True):
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty_like(spare)
        del spare
        assert torch.empty(1 << 28, device="cuda").is_cuda
