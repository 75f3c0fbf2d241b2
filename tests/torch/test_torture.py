"""Torture and report on real PyTorch."""

from harness import MIB

HANDLED = """
import sys, torch
try:
    a = torch.zeros(64 << 20, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    sys.exit(3)
"""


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
