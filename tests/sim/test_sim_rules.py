"""The rules that the simulated driver follows. On a GPU, a failure means that the rule is wrong."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import GIB


def list_cases(build):
    env = {**os.environ, "LD_LIBRARY_PATH": str(build / "sim")}
    return subprocess.check_output([build / "tests/simulator_rules"], env=env, text=True).split()


def pytest_generate_tests(metafunc):
    cases = list_cases(Path(metafunc.config.getoption("--build")))
    for_a_card = [case for case in cases if not case.startswith("simulated_only.")]
    for name, values in ("case", cases), ("card_case", for_a_card):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, values)


def check(gpu, case, **card):
    result = gpu.run(gpu.program("simulator_rules"), case, guarded=False, **card)
    assert (result.stdout, result.stderr) == ("ok\n", "")


@pytest.mark.sim_only("reads the simulator's own counts")
def test_the_simulator_follows_the_rule(gpu, case):
    check(gpu, case, BSSIM_MEMORY=GIB)


def test_a_whole_card_follows_the_rule(gpu, card_case):
    check(gpu, card_case, BSSIM_MEMORY=16 * GIB + 12345)


def test_the_case_that_needs_newer_headers_was_built(build):
    if "cuGreenCtxCreate" not in (build / "tests/cuda.i").read_text():
        pytest.skip("the toolkit's headers are too old for green contexts")
    assert any("a_green_context_holds_the_primary_one" in case for case in list_cases(build))
