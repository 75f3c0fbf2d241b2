"""The Python package and the pytest plugin, on torchvision and Accelerate."""

import json
import shutil
from pathlib import Path

import pytest
from harness import ROOT
from suites import PLUGIN, run_suite, suite_env, write_suite

pytestmark = pytest.mark.sim_only("--bsguard-sim")

OFFLINE = {"HF_HUB_OFFLINE": 1, "HF_HUB_DISABLE_TELEMETRY": 1, "BSGUARD_OVERHEAD": None}


@pytest.fixture
def run(gpu, torch_python):
    before = [torch_python, "-m", "pytest", *PLUGIN]
    return lambda *args: run_suite(gpu, *args, before=before, **OFFLINE)


def test_the_example_passes_on_the_simulator_and_skips_without(gpu, run):
    shutil.copytree(ROOT / "examples/pytest_oom", gpu.folder / "example")
    write_suite(gpu, "import torch", "conftest.py")
    result = run("--bsguard-sim", "t4-16g")
    assert list(result.outcomes.values()) == ["PASSED"] * 6, result.text
    bare = run()
    assert list(bare.outcomes.values()) == ["SKIPPED"] * 6, bare.text


@pytest.mark.parametrize(
    "step", [pytest.param(1, marks=pytest.mark.slow), -1], ids=["forwards", "backwards"]
)
def test_outcomes_do_not_depend_on_the_order(gpu, run, step):
    write_suite(gpu, (Path(__file__).parent / "programs/budgets.py").read_text())
    order = f"def pytest_collection_modifyitems(items): items[:] = items[::{step}]"
    write_suite(gpu, order, "conftest.py")
    result = run("--bsguard-sim", "t4-16g")
    wanted = {name: name.rpartition("_")[2].upper() for name in result.outcomes}
    assert len(wanted) == 12 and result.outcomes == wanted, result.text
    for words in [
        "lower_limit_failed - torch.OutOfMemoryError",
        "cpu_failed - Failed: gpu_memory_limit(2 GiB): the test asked for no GPU memory",
        "absorbs_failed - Failed: PyTorch absorbed every fault",
    ]:
        assert words in result.stdout


def test_a_workspace_does_not_pin_an_earlier_tests_block(gpu, old_torch_python):
    write_suite(
        gpu,
        """
        import pytest, torch

        def test_leaves_a_workspace():
            torch.empty(1 << 30, device="cuda")
            torch.ones(8, 8, device="cuda") @ torch.ones(8, 8, device="cuda")
            torch.cuda.empty_cache()
            assert torch.cuda.memory_reserved() >= 4 << 30

        @pytest.mark.gpu_memory_limit("1G")
        def test_small():
            torch.empty(1 << 20, device="cuda")
        """,
    )
    before = [old_torch_python, "-m", "pytest", *PLUGIN]
    result = run_suite(gpu, "--bsguard-sim", "t4-16g", before=before, **OFFLINE)
    assert list(result.outcomes.values()) == ["PASSED"] * 2, result.text


def test_garbage_is_collected_for_each_test_and_once_for_a_steady_loop(gpu, run):
    write_suite(
        gpu,
        """
        import gc, bsguard, pytest, torch

        def in_a_cycle():
            cycle = [torch.empty(1 << 28, device="cuda")]
            cycle.append(cycle)
            return cycle

        gc.disable()

        @pytest.mark.parametrize("turn", range(2))
        @pytest.mark.gpu_memory_limit("2G")
        def test_leaves_garbage(turn):
            assert not any(one is vars(torch) for one in gc.get_objects())
            in_a_cycle()

        def test_loop():
            kept, collections = in_a_cycle(), []
            for turn in range(4):
                if turn == 3:
                    in_a_cycle()
                with bsguard.limit("4G"):
                    collections.append(gc.get_stats()[-1]["collections"])
                    assert torch.cuda.memory_reserved() == 1 << 30
            assert [count - collections[0] for count in collections] == [0, 0, 0, 1]
            del kept
            with bsguard.limit("4G"):
                assert not torch.cuda.memory_reserved()
        """,
    )
    result = run("--bsguard-sim", "t4-16g")
    assert list(result.outcomes.values()) == ["PASSED"] * 3, result.text


def test_find_on_a_stock_script(gpu, torch_python):
    code = """if True:
        import json, sys, bsguard
        found = bsguard.find(
            [sys.executable, sys.argv[1], "--batch-size", "{batch}", "--steps", 2],
            sim="t4-16g", limit="3G", multiple_of=16, max_batch=32, confirm_steps=0,
        )
        assert "torch" not in sys.modules and found.simulated
        print(json.dumps([found.batch, {one.batch: one.verdict for one in found.trials}]))
    """
    script = ROOT / "bench/workloads/resnet50.py"
    result = gpu.finish(gpu.start(torch_python, "-c", code, script, env=suite_env(gpu, **OFFLINE)))
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [16, {"16": "fits", "32": "oom"}]
