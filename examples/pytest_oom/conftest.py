"""A fixture that makes CUDA run out of memory inside a `with` block. Copy it into a suite."""

import contextlib
import ctypes
import gc
from collections.abc import Callable, Iterator

import pytest
import torch


@pytest.fixture(autouse=True)
def empty_cache() -> None:
    """A tensor cut from an earlier test's block would pin it, and later ones would fit in it."""
    gc.collect()
    torch.cuda.empty_cache()


@pytest.fixture
def out_of_memory() -> Callable[..., contextlib.AbstractContextManager[None]]:
    shim = ctypes.CDLL(None)
    if not hasattr(shim, "bsguard_inject"):
        pytest.skip("needs the guard: bsguard run --sim a100-40g -- python -m pytest")

    @contextlib.contextmanager
    def inside(rules: str = "from=1") -> Iterator[None]:
        # PyTorch asks the driver only for what its cache lacks.
        torch.cuda.init()
        torch.cuda.empty_cache()
        assert shim.bsguard_inject(rules.encode()) == 0, f"bad rule: {rules}"
        try:
            yield
        finally:
            shim.bsguard_inject(None)
        faults = ctypes.c_uint64()
        shim.bsguard_get_injected(ctypes.byref(faults))
        assert faults.value, f"no request met '{rules}', so the test showed nothing"

    return inside
