"""Torture and report on real PyTorch."""

import json
from pathlib import Path

import pytest
from finding import in_own_network
from harness import MIB

PROGRAMS = Path(__file__).parent / "programs"

HANDLED = """
import sys, torch
try:
    a = torch.zeros(64 << 20, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    sys.exit(3)
try:
    torch.empty(1 << 50, device="cuda")  # an error of its own, which no fault has caused
except torch.OutOfMemoryError:
    pass
"""


def test_pytorch_absorbs_one_fault_and_raises_at_a_persistent_one(gpu, torch_python):
    process, result = gpu.bsguard_json(
        "torture", *gpu.sim_flags(), "--trace", "t", "--", torch_python, "-c", HANDLED
    )
    assert process.returncode == 0
    once, persistent, squeeze = (case for case in result["cases"] if case["bytes"] == 64 * MIB)
    assert (once["verdict"], once["leaked_bytes"]) == ("absorbed", 0)
    for case in persistent, squeeze:
        assert (case["verdict"], case["exit_code"], case["errors"]) == ("clean-exit", 3, 1)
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


@pytest.fixture
def torture(gpu, torch_python):
    def run(handler, *flags, python=torch_python, **env):
        command = [python, PROGRAMS / "handlers.py", handler]
        flags = [*gpu.sim_flags("t4"), *(flags or ["--mode", "squeeze"]), "--json", "out.json"]
        process = gpu.bsguard("torture", *flags, "--", *command, **env)
        result = json.loads((gpu.folder / "out.json").read_text())
        assert not result["verdicts"]["not-reached"], process.stderr
        return process, result["cases"]

    return run


def source_of(handler):
    return Path(handler["file"]).read_text().splitlines()[handler["line"] - 1].strip()


def replayed(gpu, case, **env):
    return gpu.finish(gpu.start("sh", "-c", case["replay"], env=gpu.base_env(**env)))


def assert_sound(process, cases):
    assert process.returncode == 0 and "replay: " not in process.stdout, process.stdout
    assert not any(case["handler"] or case["leaked_bytes"] for case in cases)
    assert not any("nanobind" in case["output"] for case in cases)


def test_a_retry_inside_except_is_told_from_one_after_it(gpu, torture):
    process, sound = torture("retries_after", "--strict")
    assert_sound(process, sound)
    assert {case["verdict"] for case in sound if case["mode"] == "once"} == {"absorbed"}
    assert all(case["errors"] for case in sound if case["mode"] == "squeeze")
    survivors = [case for case in sound if case["verdict"] == "survived"]
    assert len(survivors) >= 2 and replayed(gpu, survivors[-1]).returncode == 0

    process, broken = torture("retries_inside")
    assert process.returncode == 1
    # Its errors are made on another thread than the handler's.
    in_backward = [case for case in broken if "_engine_run_backward" in str(case["stack"])]
    assert {case["verdict"] for case in in_backward} == {"handler-failed"}
    worst = max(broken, key=lambda case: case["held_bytes"])
    assert worst["verdict"] == "handler-failed" and worst["handler"]["keeps_exception"]
    assert worst["held_bytes"] // MIB == 8 * 32  # the batch, and the input of each further layer
    assert worst["held"][0]["function"] == "loss_of"
    assert source_of(worst["handler"]) == "work(4), work(4)  # fails"
    for words in "| work(4), work(4)", "held: 256 MiB", "it recovered in none":
        assert words in process.stdout
    assert "During handling of the above exception" in replayed(gpu, worst).stderr


@pytest.mark.parametrize(
    "handler, source, exception, keeps_exception",
    [
        ("predicts_inside", "work(4), work(4)  # fails", None, True),
        ("keeps_the_loss", "loss = loss_of(count)  # fails", None, False),
        ("slips", "del loss  # fails", "UnboundLocalError", False),
        ("misses", "except MemoryError:  # fails", None, False),
    ],
)
def test_a_handler_that_fails_is_shown_with_its_line(
    torture, handler, source, exception, keeps_exception
):
    process, cases = torture(handler)
    found = [case["handler"] for case in cases if case["verdict"] == "handler-failed"]
    assert process.returncode == 1
    assert {(source_of(one), one["exception"], one["keeps_exception"]) for one in found} == {
        (source, exception, keeps_exception)
    }


@pytest.mark.parametrize(
    "handler",
    [
        "skips",
        "splits_only_the_head",
        pytest.param("predicts_after", marks=pytest.mark.slow),
        pytest.param("gives_up", marks=pytest.mark.slow),
    ],
)
def test_a_sound_handler_is_not_accused(torture, handler):
    process, cases = torture(handler)
    assert_sound(process, cases)
    assert any(case["errors"] for case in cases)


def test_a_leak_is_counted_in_tensors(torture):
    process, cases = torture("keeps_the_errors")
    worst = max(cases, key=lambda case: case["leaked_bytes"])
    assert (process.returncode, worst["verdict"]) == (0, "survived")
    assert 8 * 32 <= worst["leaked_bytes"] // MIB <= 10 * 32
    assert (worst["leaks"][0]["api"], worst["leaks"][0]["function"]) == ("tensor", "loss_of")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["old", "cold", "expandable"])
def test_the_pair_is_told_apart_in_other_settings(request, torture, how):
    flags = ["--mode", "squeeze", *["--start", "cold"] * (how == "cold")]
    settings = {
        "old": lambda: {"python": request.getfixturevalue("old_torch_python")},
        "cold": dict,
        "expandable": lambda: {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    }[how]()
    process, cases = torture("retries_after", *flags, **settings)
    assert_sound(process, cases)
    assert all(case["errors"] for case in cases)
    assert any(case["verdict"] == "survived" for case in cases)
    assert torture("retries_inside", *flags, **settings)[0].returncode == 1


@pytest.mark.sim_only("needs two cards")
@pytest.mark.parametrize(
    "word, verdict",
    [
        ("skips", "hang"),
        ("exits", "clean-exit"),
        pytest.param("barrier", "hang", marks=pytest.mark.slow),
    ],
)
def test_one_rank_that_skips_a_batch_is_a_hang(gpu, torch_python, word, verdict):
    launch = [torch_python, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    process = in_own_network(
        *[gpu, gpu.build / "bsguard", "torture", "--sim", "t4:2", "--mode", "squeeze"],
        *["--json", "-", "--", *launch, PROGRAMS / "skipping_rank.py", word],
    )
    (case,) = (case for case in json.loads(process.stdout)["cases"] if case["bytes"] == 256 * MIB)
    assert (case["verdict"], process.returncode) == (verdict, int(verdict == "hang"))
    assert case["rule"].startswith("rank=1,") and not case["abrupt_end"]


def test_an_allocator_that_reports_no_tensors_shows_no_false_leak(torture):
    process, cases = torture("retries_after", PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    assert_sound(process, cases)
    assert {case["verdict"] for case in cases} == {"survived", "clean-exit"}
