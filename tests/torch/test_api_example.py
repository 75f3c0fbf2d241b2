"""The pytest example, and torture and report on real PyTorch."""

import os
from pathlib import Path

import pytest
from harness import MIB, ROOT

HANDLED = """
import sys, torch
try:
    a = torch.zeros(64 << 20, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    sys.exit(3)
"""


@pytest.fixture
def with_pytest(gpu):
    """PyTorch's interpreter may have no pytest, so it borrows this one, which is pure Python."""
    return {
        "PYTHONPATH": Path(pytest.__file__).parents[1],
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
        "PYTHONDONTWRITEBYTECODE": 1,
    }


def test_the_example_passes_under_the_guard_and_skips_without(gpu, torch_python, with_pytest):
    example = ROOT / "examples/pytest_oom"
    command = [torch_python, "-m", "pytest", "-c", os.devnull, "-p", "no:cacheprovider"]
    command += ["--rootdir", example, example]
    result = gpu.bsguard("run", *gpu.sim_flags("a100-40g"), "--", *command, **with_pytest)
    assert result.returncode == 0 and "3 passed" in result.stdout, result.stdout + result.stderr
    bare = gpu.run(*command, "-k", "chosen_line", guarded=False, **with_pytest)
    assert "1 skipped" in bare.stdout, bare.stdout + bare.stderr


def test_pytorch_absorbs_one_fault_and_raises_at_a_persistent_one(gpu, torch_python):
    process, result = gpu.bsguard_json(
        "torture", *gpu.sim_flags(), "--trace", "t", "--", torch_python, "-c", HANDLED
    )
    assert process.returncode == 0
    once, persistent = (case for case in result["cases"] if case["bytes"] == 64 * MIB)
    assert (once["verdict"], once["leaked_bytes"]) == ("survived", 0)
    assert (persistent["verdict"], persistent["exit_code"]) == ("clean-exit", 3)
    _, report = gpu.bsguard_json("report", "t/clean")
    assert "zeros" in report["peak"]["sites"][0]["function"]
