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
    assert report["peak"]["sites"][0]["line"] == once["line"] == 4
    assert any("zeros" in frame for frame in once["stack"])


LINES = """\
import torch
weight = torch.zeros(64 << 20, device="cuda", requires_grad=True)
loss = weight.sum()
loss.backward()
"""


def test_cases_are_named_by_lines_and_one_in_backward_replays(gpu, torch_python):
    (gpu.folder / "lines.py").write_text(LINES)
    flags = [*gpu.sim_flags(), "--mode", "persistent"]
    process, result = gpu.bsguard_json("torture", *flags, "--", torch_python, "lines.py")
    cases = {case["line"]: case for case in result["cases"]}
    assert sorted(cases) == [2, 3, 4]
    assert all(f"<module> (lines.py:{line})" in process.stderr for line in cases)
    for rule in cases[4]["rule"], "line=lines.py:4":
        flags = [*gpu.sim_flags(), "--inject", rule]
        replay = gpu.bsguard("run", *flags, "--", torch_python, "lines.py")
        assert 'lines.py", line 4' in replay.stderr and "OutOfMemoryError" in replay.stderr
