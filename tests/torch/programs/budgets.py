"""A user's pytest suite. Each test's name ends in the outcome that it must have."""

import bsguard
import pytest
import torch
import torchvision
from accelerate.utils import find_executable_batch_size

MIB, GIB = 1 << 20, 1 << 30
limit = pytest.mark.gpu_memory_limit


def take(size_bytes):
    return torch.empty(size_bytes, dtype=torch.uint8, device="cuda")


def train(batch_size):
    with torch.device("cuda"):
        model = torchvision.models.resnet18()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        for _ in range(2):
            optimizer.zero_grad()
            model(torch.randn(batch_size, 3, 224, 224)).sum().backward()
            optimizer.step()
    return batch_size


@limit("1G")
def test_a_lower_limit_failed():
    train(48)


@limit("2G")
def test_a_higher_limit_passed():
    train(48)


def test_the_card_is_whole_again_passed():
    assert torch.cuda.get_device_properties(0).total_memory > 14 * GIB
    take(4 * GIB)


def test_a_traceback_holds_a_tensor_failed():
    held = take(4 * GIB)
    assert held is None


@limit("1G")
def test_beside_that_failure_passed():
    take(256 * MIB)


@pytest.fixture(scope="module")
def shared():
    return take(2 * MIB), take(512)


def test_a_large_block_is_cached_passed():
    take(4 * GIB)


def test_a_shared_fixture_is_set_up_passed(shared):
    take(4 * GIB)


@limit("1G")
def test_a_tensor_that_makes_no_request_passed(shared):
    take(512)


@limit("2G")
def test_on_the_cpu_failed():
    torch.empty(MIB)


def test_a_limit_is_not_hidden_by_the_cache_passed():
    take(4 * GIB)
    with bsguard.limit("1G"), pytest.raises(torch.OutOfMemoryError):
        take(2 * GIB)


def test_accelerate_lowers_the_batch_passed(out_of_memory):
    train(48)
    # The first convolution's output takes 3.06 MiB for each sample.
    with out_of_memory("min-size=128M") as injection:
        batch_size = find_executable_batch_size(train, starting_batch_size=48)()
    assert batch_size == 38 and injection.faults >= 2


def test_a_fault_that_pytorch_absorbs_failed(out_of_memory):
    with out_of_memory("nth=1"):
        take(GIB)
