"""Real PyTorch on each kind of simulated card, under gVisor, and against records of real cards."""

import json
import re
from pathlib import Path

import pytest
from card_records import each_record_with
from compare_sim import peak_differences
from gvisor import in_gvisor
from harness import ROOT

pytestmark = [pytest.mark.sim_only("is about the simulator's cards"), pytest.mark.timeout(900)]

OPERATIONS = Path(__file__).parent / "programs/operations.py"
TABLE = (ROOT / "src/cli/job/sim_cards.c").read_text()
CARD_OF_CAPABILITY = {
    int(capability): name
    for name, capability in re.findall(r'{"([\w-]+)", "[^"]+", \d+, \d+, (\d+),', TABLE)
}


@pytest.mark.parametrize("capability", sorted(CARD_OF_CAPABILITY))
def test_a_broad_set_of_operations_runs(gpu, torch_python, capability):
    code = "import torch; print(torch._C._cuda_getArchFlags())"
    flags = gpu.run(torch_python, "-c", code, guarded=False, LD_LIBRARY_PATH=None)
    built = [int(number) for number in re.findall(r"sm_(\d+)", flags.stdout)]
    assert built, flags.stderr
    if not any(b // 10 == capability // 10 and b <= capability for b in built):
        pytest.skip(f"this PyTorch has no kernels for compute capability {capability}")
    result = gpu.bsguard(
        "run", "--sim", CARD_OF_CAPABILITY[capability], "--", torch_python, OPERATIONS
    )
    assert result.returncode == 0, result.stderr
    outcome = json.loads(result.stdout)
    assert outcome["count"] > 40 and outcome["failures"] == {}
    assert "is not modelled, and returns" not in result.stderr


def test_under_gvisor_the_check_finds_a_batch_for_resnet_and_runs_it(gpu, torch_python):
    # The script wants pytest, which is pure Python, from the interpreter that has PyTorch.
    tools = dict(PYTHON=torch_python, PYTHONPATH=Path(pytest.__file__).parents[1])
    check = [ROOT / "scripts/gpu-check.sh", "--rehearse", "--build", gpu.build, "find"]
    result = in_gvisor(gpu, *check, timeout=800, **tools)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"batch [1-9]\d\d then ran for 50 steps", result.stdout)


def test_a_peak_that_the_simulator_misses_is_noticed(build, torch_python):
    record = {"simulated_as": "t4-16g", "peaks": {"resnet50.py --batch-size 8 --steps 1": 1 << 34}}
    (difference,) = peak_differences(record, build, torch_python)
    assert f"the card took {1 << 34} bytes" in difference


@each_record_with("peaks")
def test_the_simulators_peaks_are_the_cards(build, torch_python, record):
    assert peak_differences(record, build, torch_python) == []
