"""The step finder, on the launches of real PyTorch training loops."""

import json
import subprocess

import pytest
from harness import ROOT, Gpu

# Every pass is counted, and even a short trial sees the optimizer's memory.
PROMPT = [
    "mlp",
    "encoder",
    "resnet18",
    "amp",
    "deep",
    "deep-checkpointed",
    "optimizer-by-tensor",
    "long-initialisation",
    "variable-length",
    "accumulate-4",
    "periodic-evaluation",
    "all-together",
]
# The optimizer first runs after a short trial has ended.
LATE = ["accumulate-32", "mlp-accumulate-32", "skipped-steps", "validation-first"]


@pytest.fixture(scope="module")
def stops(pytestconfig, build, tmp_path_factory, torch_python):
    """For a loop's name, where a trial would be stopped for each number of passes wanted."""
    gpu = Gpu(build, tmp_path_factory.mktemp("steps"), pytestconfig.getoption("--gpu") == "sim")
    recorder = ROOT / "bench/search/record_launches.py"
    argv = ["run", *gpu.sim_flags(), "--", torch_python, recorder]
    try:
        process = gpu.start(build / "bsguard", *argv, env=gpu.base_env(BSGUARD_LAUNCHES=gpu.folder))
        result = gpu.finish(process)
    finally:
        gpu.close()
    assert result.returncode == 0, result.stderr

    def replay(name):
        argv = [build / "bench/search-steps", gpu.folder / f"{name}.launches"]
        lines = subprocess.check_output(argv, text=True).splitlines()
        return {stop["wanted"]: stop for stop in map(json.loads, lines)}

    return replay


pytestmark = pytest.mark.xdist_group("recorded-launches")


@pytest.mark.parametrize("name", PROMPT)
def test_passes_are_counted_and_the_optimizer_is_seen(stops, name):
    stop = stops(name)[13]
    assert abs(stop["counted"] - stop["passes"]) <= 1
    assert stop["optimizer_steps"] > 0


@pytest.mark.parametrize("name", LATE)
def test_the_confirming_run_sees_a_late_optimizer(stops, name):
    stop = stops(name)[100]
    assert stop["counted"] <= stop["passes"]
    assert stop["optimizer_steps"] > 0
