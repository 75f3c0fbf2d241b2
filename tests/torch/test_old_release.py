"""The oldest PyTorch that is tested, whose CUDA 12 wheel calls other functions of the stand-ins."""

import json
from pathlib import Path

SCENARIOS = Path(__file__).parent / "programs/scenarios.py"


def test_everyday_training_runs(gpu, old_torch_python):
    command = [old_torch_python, SCENARIOS, "everyday_training"]
    result = gpu.bsguard("run", *gpu.sim_flags("t4-16g"), "--", *command)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["optimizer_steps"] == 4
    assert "is not modelled, and returns" not in result.stderr
