"""Asserts that a training step fits in 2 GiB, with no GPU needed:

pytest --bsguard-sim t4-16g examples/pytest_oom
"""

import pytest
import torch


def train(batch_size):
    """The code under test. The second step is the first with the optimizer's state beside it."""
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True, device="cuda")
    model = torch.nn.TransformerEncoder(layer, num_layers=4)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        model(torch.randn(batch_size, 256, 512, device="cuda")).square().mean().backward()
        optimizer.step()


@pytest.mark.gpu_memory_limit("2G")
def test_the_usual_batch_fits():
    train(batch_size=16)


@pytest.mark.gpu_memory_limit("2G")
def test_four_times_as_much_does_not():
    with pytest.raises(torch.OutOfMemoryError):
        train(batch_size=64)
