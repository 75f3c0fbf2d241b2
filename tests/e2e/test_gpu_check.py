"""scripts/gpu-check.sh, rehearsed on the simulator with one test of the suite."""

import importlib.util
import sys

import pytest
from harness import ROOT

pytestmark = [
    pytest.mark.sim_only("on a GPU, this script is what runs the tests"),
    pytest.mark.skipif(
        bool(importlib.util.find_spec("torch")), reason="its PyTorch stage would take a minute"
    ),
]


def gpu_check(gpu, *args, **env):
    env = gpu.base_env(PYTHON=sys.executable, **env)
    return gpu.finish(
        gpu.start(ROOT / "scripts/gpu-check.sh", "--build", gpu.build, *args, env=env)
    )


def test_a_rehearsal_answers_each_question_and_is_labelled_throughout(gpu):
    result = gpu_check(gpu, "--rehearse", "--", "tests/e2e/test_portable.py")
    assert result.returncode == 0, result.stdout + result.stderr
    for question in [
        "totalGlobalMem follows the limit: yes",
        "last error after a refusal: returned 2, peeked 2, taken 2, then 0",
        "context creation reaches the hooks: yes",
        "block release",
        "pool growth",
        "graph backing",
        "during capture, cuMemGetInfo",
    ]:
        assert question in result.stdout
    headings = [line for line in result.stdout.splitlines() if line.startswith("== ")]
    assert len(headings) == 5 and all("SIMULATOR" in line for line in headings)


def test_a_failing_stage_fails_the_check(gpu):
    result = gpu_check(gpu, "--rehearse", "--", "tests/e2e/no_such_test.py")
    assert result.returncode == 1 and "tests of the driver: FAILED" in result.stdout


def test_running_out_of_time_is_no_pass(gpu):
    (gpu.folder / "test_slow.py").write_text("import time\ndef test_slow(): time.sleep(100)\n")
    chosen = ["tests/e2e/test_portable.py", gpu.folder / "test_slow.py"]
    result = gpu_check(gpu, "--rehearse", "--", *chosen, CHECK_SECONDS=4)
    assert result.returncode and "tests of the driver: passed" not in result.stdout
    assert "out of time" in result.stdout or "does not work here" in result.stderr


def test_it_never_falls_back_to_the_simulator(gpu):
    result = gpu_check(gpu, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 125 and "passed" not in result.stdout
