"""`find` on real PyTorch loops that are silent and endless, alone and under torchrun."""

import json
from pathlib import Path

import pytest
from finding import in_own_network, processes_with, verdicts
from harness import MIB

ENDLESS = Path(__file__).parent / "programs/endless.py"
WEIGHTS = 64 * MIB


@pytest.mark.parametrize(
    "case",
    [
        "variable-length",
        "accumulate-32",
        pytest.param("deep", marks=pytest.mark.slow),
        pytest.param("long-initialisation", marks=pytest.mark.slow),
        pytest.param("validation-first", marks=pytest.mark.slow),
    ],
)
def test_the_loop_is_timed_and_stopped_once_the_optimizer_has_run(gpu, torch_python, case):
    result, report = gpu.bsguard_json(
        *["find", *gpu.sim_flags(), "--prefer", 4, "--", torch_python, ENDLESS, case, "{batch}"],
        TMPDIR=gpu.folder,
    )
    assert report["batch"] == 4, result.stderr
    last = report["trials"][-1]
    assert last["confirming"] and last["steps"] >= 100
    assert last["peak_bytes"] >= 4 * WEIGHTS  # with gradients and Adam's two moments
    assert gpu.simulated or last["samples_per_second"] > 0


@pytest.mark.sim_only("needs two cards")
def test_under_torchrun_the_worst_rank_decides_and_none_is_left(gpu, torch_python):
    script = gpu.folder / "endless.py"
    script.symlink_to(ENDLESS)
    torchrun = [torch_python, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    sizes = ["--multiple-of", 1024, "--max-batch", 2048, "--confirm-steps", 0]
    result = in_own_network(
        gpu,
        *[gpu.build / "bsguard", "find", "--sim", "a100-40g:2", "--limit", "3G", *sizes],
        *["--json", "-", "--", *torchrun, "--master-addr", "127.0.0.1", script, "ranks", "{batch}"],
        TMPDIR=gpu.folder,
    )
    report = json.loads(result.stdout)
    assert verdicts(report) == {1024: "fits", 2048: "oom"}, result.stderr
    assert (report["batch"], report["processes"]) == (1024, 2)
    assert [trial["start"] for trial in report["trials"]] == ["cold", "warm"]
    assert not processes_with(str(script))
