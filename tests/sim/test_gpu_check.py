"""scripts/gpu-check.sh, rehearsed on the simulator, and the records that it makes."""

import json
import sys

import pytest
from card_record import driver_differences
from card_records import assert_is_real, each_record_with
from gvisor import in_gvisor
from harness import MIB, ROOT

pytestmark = pytest.mark.sim_only("on a GPU, this script is what runs the tests")

QUICK = ["driver", "rules", "frameworks", "smi", "tests", "--", "tests/shim/test_portable.py"]


def command(gpu, *args):
    return [ROOT / "scripts/gpu-check.sh", "--build", gpu.build, "--record", "card.json", *args]


def gpu_check(gpu, *args, **env):
    env = gpu.base_env(PYTHON=sys.executable, BSGUARD_OVERHEAD=None, **env)
    return gpu.finish(gpu.start(*command(gpu, *args), env=env))


def record_of(gpu):
    return json.loads((gpu.folder / "card.json").read_text())


def test_a_rehearsal_answers_each_question_and_is_labelled_throughout(gpu):
    result = gpu_check(gpu, "--rehearse", *QUICK)
    assert result.returncode == 0, result.stdout + result.stderr
    for question in [
        "totalGlobalMem follows the limit: yes",
        "last error after a refusal: returned 2, peeked 2, taken 2, then 0",
        "context creation reaches the hooks: yes",
        "block release",
        "pool growth",
        "graph backing",
        "takes a label of its own: yes",
        "during capture, cuMemGetInfo",
    ]:
        assert question in result.stdout
    assert ": NO" not in result.stdout
    headings = [line for line in result.stdout.splitlines() if line.startswith("== ")]
    assert len(headings) == 7 and all("SIMULATOR" in line for line in headings)

    record = record_of(gpu)
    assert (record["simulated_as"], record["context_bytes"]) == ("a100-40g", 500 * MIB)
    assert {name: stage["verdict"].split(",")[0] for name, stage in record["stages"].items()} == {
        **dict.fromkeys(["doctor", "driver", "rules", "tests"], "passed"),
        **dict.fromkeys(["frameworks", "smi"], "skipped"),
    }
    with pytest.raises(AssertionError, match="rehearsal"):
        assert_is_real(record)


def test_a_rehearsal_passes_under_gvisor(gpu):
    stages = ["driver", "rules", "tests", "--", "tests/shim/test_handles.py"]
    result = in_gvisor(gpu, *command(gpu, "--rehearse", *stages), PYTHON=sys.executable)
    assert result.returncode == 0 and "tests: passed" in result.stdout, (
        result.stdout + result.stderr
    )


def test_a_failing_stage_fails_the_check_and_is_recorded_beside_earlier_ones(gpu):
    assert gpu_check(gpu, "--rehearse", "driver").returncode == 0
    (gpu.folder / "test_bad.py").write_text("def test_bad(): assert False\n")
    chosen = ["tests/shim/test_portable.py", gpu.folder / "test_bad.py"]
    result = gpu_check(gpu, "--rehearse", "tests", "--", *chosen)
    assert result.returncode == 1 and "tests: FAILED" in result.stdout
    stages = record_of(gpu)["stages"]
    assert stages["driver"]["verdict"] == "passed"
    assert [name.split("::")[1] for name in stages["tests"]["failed"]] == ["test_bad"]


def test_running_out_of_time_is_no_pass(gpu):
    (gpu.folder / "test_slow.py").write_text("import time\ndef test_slow(): time.sleep(100)\n")
    chosen = ["tests/shim/test_portable.py", gpu.folder / "test_slow.py"]
    result = gpu_check(gpu, "--rehearse", "--", *chosen, CHECK_SECONDS=4)
    assert result.returncode and "tests: passed" not in result.stdout
    assert "out of time" in result.stdout or "does not work here" in result.stderr


def test_it_never_falls_back_to_the_simulator(gpu):
    result = gpu_check(gpu, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 125 and "passed" not in result.stdout
    assert not (gpu.folder / "card.json").exists()


def test_another_cards_record_is_left_alone(gpu):
    (gpu.folder / "card.json").write_text('{"schema": 1, "simulated": false}')
    result = gpu_check(gpu, "--rehearse", "driver")
    assert result.returncode == 125 and "name a new file" in result.stderr
    assert record_of(gpu) == {"schema": 1, "simulated": False}


def test_a_record_that_differs_from_the_simulator_is_noticed(gpu):
    assert gpu_check(gpu, "--rehearse", "driver").returncode == 0
    record = record_of(gpu)
    record["answers"]["context creation reaches the hooks"] = "yes (440 lookups, 2 retains)"
    assert driver_differences(record, gpu.build) == []
    record["context_bytes"] += 200 * MIB
    record["answers"]["pool growth, MiB reserved"] = "1 byte 2;"
    context, pool = driver_differences(record, gpu.build)
    assert context.startswith("context_bytes") and pool.startswith("pool growth")


@each_record_with("schema")
def test_a_record_is_of_a_real_card_and_has_its_answers(record):
    assert_is_real(record)
    assert record["answers"]


@each_record_with("answers")
def test_the_simulator_does_what_the_card_did(build, record):
    assert driver_differences(record, build) == []
