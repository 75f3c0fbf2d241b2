"""`find` goes by PyTorch's backward passes, optimizer steps, live tensors and errors."""

from pathlib import Path

import pytest
from finding import TQDM, only, risks, verdicts, warned
from harness import ROOT
from pacing import TIMEOUT

HABITS = Path(__file__).parent / "programs/habits.py"
CARD = ["--sim", "1G", "--overhead", 0]
SUPPORT = {"PYTHONPATH": ROOT / "tests/support"}

pytestmark = pytest.mark.sim_only("is sized for a small card")


@pytest.fixture
def search(find, torch_python):
    def run(habit, *flags, python=torch_python, **options):
        program = ["--", python, HABITS, habit, "{batch}"]
        return find.report(*CARD, *flags, *program, **SUPPORT, **options)

    return run


@pytest.fixture
def run(gpu, torch_python):
    return lambda habit, batch: gpu.bsguard(
        "run", *CARD, "--", torch_python, HABITS, habit, batch, BSSIM_CONTEXT=0, **SUPPORT
    )


def from_(batch):
    return ["--prefer", batch, "--divides", batch, "--min-batch", batch // 2]


@pytest.mark.parametrize("release", ["torch_python", "old_torch_python"])
def test_a_long_evaluation_does_not_pass_for_training(search, run, request, release):
    report = search("evaluates_first", *from_(128), python=request.getfixturevalue(release))
    assert (report["batch"], verdicts(report)[128]) == (64, "oom"), report["stderr"]
    assert "5 backward passes and 5 optimizer steps" in report["stderr"] and not report["risks"]
    assert run("evaluates_first", report["batch"]).returncode == 0


def test_a_deep_accumulation_is_awaited_and_confirmed_by_passes(search):
    report = search("accumulates_deeply", "--max-batch", 4, "--confirm-steps", 100)
    first, last = report["trials"]
    assert first["optimizer_steps"] >= 2 and first["backward_passes"] >= 96
    assert last["optimizer_steps"] == 3 and not report["risks"]
    passes, steps = last["backward_passes"], last["optimizer_steps"]
    assert (
        f"confirmed over {passes} backward passes and {steps} optimizer steps" in report["stderr"]
    )


def test_a_loading_bar_that_launches_kernels_is_not_training(search):
    report = search("loads_behind_a_bar", *TQDM, *from_(128), "--confirm-steps", 0)
    assert (report["batch"], verdicts(report)[128]) == (64, "oom"), report["stderr"]
    assert report["trials"][-1]["optimizer_steps"] >= 2


@pytest.mark.parametrize("allocator", ["backend:native", "backend:cudaMallocAsync"])
def test_a_batch_that_was_quietly_halved_has_not_run(search, allocator):
    report = search("shrinks", *from_(128), "--confirm-steps", 0, PYTORCH_CUDA_ALLOC_CONF=allocator)
    assert (report["batch"], verdicts(report)[128]) == (64, "oom"), report["stderr"]
    assert list(risks(report)) == ["adapts"]


def test_layers_left_on_the_cpu_have_not_run_that_size(search):
    report = search("offloads", "--multiple-of", 128)
    assert (report["batch"], verdicts(report)[256]) == (128, "oom"), report["stderr"]
    assert "less on the GPU" in risks(report)["adapts"]


def test_a_short_last_batch_is_no_sign_of_adapting(search):
    sizes = ["--min-batch", 150, "--max-batch", 151, "--steps", 0]
    report = search("ends_on_a_short_batch", *sizes)
    assert (verdicts(report), report["risks"]) == ({150: "fits", 151: "fits"}, [])


@pytest.mark.parametrize(
    "habit", ["skips_bad_losses", pytest.param("stops_at_a_bad_loss", marks=pytest.mark.slow)]
)
def test_a_made_up_flag_that_stops_training_costs_a_risk_and_not_the_answer(search, habit):
    report = search(habit, "--prefer", 48, "--confirm-steps", 100)
    assert report["batch"] == 48 and report["trials"][-1]["optimizer_steps"] >= 100
    assert "only the memory with all false" in risks(report)["guessed-values"]


def test_a_leak_that_the_cache_hides_is_found_with_its_step_of_death(search, run):
    report = search("leaks", "--prefer", 64, "--accept", "rising")
    assert list(risks(report)) == ["rising"], report["stderr"]
    death = int(run("leaks", report["batch"]).stdout.split()[-1])
    assert report["limit_step"] == pytest.approx(death, rel=0.1)


def test_the_batch_allows_for_uneven_lengths_and_lasts(search, run):
    report = search("pads_to_the_longest", "--prefer", 64, "--confirm-steps", 100)
    assert report["edge_batch"] / 4 < report["batch"] < report["edge_batch"], report["stderr"]
    assert not report["risks"] and run("pads_for_long", report["batch"]).returncode == 0


@pytest.mark.parametrize(
    "habit, allocator, covered",
    [
        ("plain", "expandable_segments:True", "optimizer steps"),
        ("plain", "backend:cudaMallocAsync", "optimizer steps"),
        ("evaluates_and_averages", None, "optimizer steps"),
        ("adversarial", None, "optimizer steps"),
        ("updates_by_hand", None, "No optimizer step was seen"),
        ("replays_a_graph", None, "replays of a CUDA graph"),
        ("generates_twice", None, "for inference and not for training"),
    ],
)
def test_a_healthy_program_draws_no_risk(search, habit, allocator, covered):
    batch = 8 if habit == "generates_twice" else 48
    report = search(habit, "--strict", "--prefer", batch, PYTORCH_CUDA_ALLOC_CONF=allocator)
    assert (report["batch"], report["risks"]) == (batch, []) and covered in report["stderr"]


def test_generation_is_not_stopped_while_its_cache_grows(search, run):
    report = search("generates", "--expect", "inference", *from_(16))
    assert (report["batch"], verdicts(report)[16]) == (8, "oom"), report["stderr"]
    assert "no-training" not in risks(report)
    assert run("generates_twice", report["batch"]).returncode == 0


def test_a_flat_start_passes_no_size_once_memory_was_seen_to_grow_to_the_end(search):
    report = search("scores_then_generates", "--divides", 16, "--min-batch", 4)
    tried = {(trial["batch"], trial["verdict"] == "oom") for trial in report["trials"]}
    assert tried == {(4, False), (8, False), (16, True)}, report["stderr"]
    assert report["batch"] == 8


def test_a_program_that_has_not_trained_by_the_timeout_has_that_risk(search, clock):
    report = search("generates_for_ever", *only(1), *TIMEOUT, code=125, **clock.env())
    assert report["batch"] is None and "give --expect inference" in risks(report)["no-training"]


def test_one_optimizer_step_is_not_training(search):
    report = search("one_step", *only(2), "--accept", "no-training")
    assert report["batch"] == 2 and "only one optimizer step" in risks(report)["no-training"]
    report = search("one_step", "--expect", "training", *only(2), code=125)
    assert verdicts(report) == {2: "empty"} and "needs two steps" in report["error"]


def test_a_script_that_caps_itself_is_named(search):
    report = search("caps_itself", *from_(32), "--confirm-steps", 0)
    assert (report["batch"], verdicts(report)[32]) == (16, "oom"), report["stderr"]
    assert warned(report, "set_per_process_memory_fraction")


def test_passes_are_timed_where_there_are_speeds(find, gpu, torch_python):
    stand_ins = [
        gpu.build / "sim" / name for name in (gpu.build / "sim/preload").read_text().split()
    ]
    program = ["--", torch_python, HABITS, "plain", "{batch}"]
    preload = ":".join(map(str, stand_ins))
    report = find.report("--prefer", 2, *program, LD_PRELOAD=preload, **SUPPORT)
    assert all(trial["samples_per_second"] > 0 for trial in report["trials"]), report["stderr"]
