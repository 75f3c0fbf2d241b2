"""The batch that `find` prints lasts the whole run, and is not far below the largest that does."""

import functools
import json
import math
from pathlib import Path

import pytest
from finding import in_own_network, last_line, risks, warned

PROGRAM = Path(__file__).parent / "programs/lasting.py"
CARD = ["--sim", "t4", "--limit", "512M"]
LEAST_SHARE = 0.85

pytestmark = pytest.mark.sim_only("is sized for a small card")


@pytest.fixture
def search(find, torch_python):
    def run(scenario, *flags, **more):
        return find.report(
            *CARD, *flags, "--", torch_python, PROGRAM, scenario, "{batch}", "{tmp}", **more
        )

    return run


@pytest.fixture
def lasts(gpu, torch_python):
    def run(scenario, batch, **env):
        out = gpu.folder / f"out-{batch}"
        out.mkdir(exist_ok=True)
        command = [torch_python, PROGRAM, scenario, batch, out]
        words = [gpu.build / "bsguard", "run", *CARD, "--write-through", out, "--", *command]
        env = gpu.env(guarded=False, TMPDIR=gpu.folder, BSSIM_CONTEXT=0, **env)
        result = gpu.finish(gpu.start(*words, env=env))
        assert "finished" in result.stdout or "out of memory" in result.stderr, result.stderr
        return result.returncode == 0

    return run


def assert_right(report, lasts, scenario):
    assert not report["risks"], report["stderr"]
    assert lasts(scenario, report["batch"]), report["stderr"]
    assert not lasts(scenario, math.floor(report["batch"] / LEAST_SHARE) + 1), report["stderr"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "scenario, covered",
    [
        slow("rare_sample", "largest-sample"),
        ("rare_sample_with_workers", "largest-sample"),
        slow("rare_sample_in_a_stream", "largest-sample"),
        slow("sizes_come_in_collating", "largest-sample"),
        slow("buckets", "largest-sample"),
        slow("rare_sample_in_evaluation", "evaluation"),
        ("results_pile_up", "evaluation"),
        slow("grows_in_a_late_epoch", "all-epochs"),
        slow("evaluates_at_a_late_step", "evaluation"),
        slow("sorted_with_no_loader", "end"),
    ],
)
def test_the_answer_lasts_and_is_not_timid(search, lasts, scenario, covered):
    report = search(scenario)
    assert covered in report["covered"], report["stderr"]
    assert_right(report, lasts, scenario)
    assert not (Path(report["output_dir"]) / ".samples").exists()


@pytest.mark.slow
def test_what_a_plain_loop_first_does_at_a_late_step_fits(search, lasts):
    report = search("draws_at_a_late_step")
    scenario = "draws_at_a_late_step"
    assert_right(report, functools.partial(lasts, JUMPS_TO_IT=1), scenario)


def test_a_late_step_that_ends_the_program_does_not_shorten_its_run(search):
    report = search("ends_in_a_call", "--prefer", 4)
    assert report["confirmed_steps"] == 200 and "end" in report["covered"], report["stderr"]
    assert "again, without bringing its late steps forward" in report["stderr"]


def test_a_resumed_run_fits(search, lasts):
    report = search("keeps_its_checkpoint")
    assert {"saving", "resume", "end"} <= set(report["covered"]), report["stderr"]
    assert "resuming" in last_line(report["stderr"])
    assert lasts("keeps_its_checkpoint", report["batch"], PREEMPTED=1)
    assert lasts("keeps_its_checkpoint", report["batch"])


@pytest.mark.parametrize(
    "scenario, named", [slow("results_never_fit", "evaluation"), ("cannot_save", "saving")]
)
def test_a_phase_that_fits_at_no_size_is_named(search, scenario, named):
    report = search(scenario, "--max-batch", 8, "--min-batch", 4, code=1)
    assert f"it trains, but {named}" in last_line(report["stderr"])
    assert report["batch"] is None and report["covered"] == []


@pytest.mark.slow
def test_an_evaluation_that_must_be_whole_is_run_whole(search):
    report = search("counts_its_results", "--prefer", 16)
    assert report["batch"] == 16 and {"evaluation", "end"} <= set(report["covered"])
    assert not warned(report, "not for lack of memory")


def test_a_program_that_objects_to_short_epochs_gets_whole_ones(search):
    report = search("counts_its_samples", "--prefer", 200)
    assert report["batch"] == 200 and report["confirmed_steps"] == 600
    assert warned(report, "an epoch was short") and "evaluation" in report["covered"]


def test_ranks_stay_in_step_when_results_pile_up_on_one(gpu, torch_python):
    torchrun = [torch_python, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    command = [*torchrun, "--master-addr", "127.0.0.1", PROGRAM, "results_pile_up_on_two_ranks"]
    flags = ["--sim", "t4:2", "--limit", "512M", "--prefer", 16, "--json", "-"]
    env = {"TMPDIR": gpu.folder, "BSSIM_CONTEXT": 0, "BSSIM_NCCL": "1M"}
    result = in_own_network(
        gpu, gpu.build / "bsguard", "find", *flags, "--", *command, "{batch}", **env
    )
    report = json.loads(result.stdout)
    assert report["batch"] == 16 and {"evaluation", "end"} <= set(report["covered"]), result.stderr
    assert report["trials"][-1]["live_peak_bytes"] > 1200 * 64 * 1024 * 4


@pytest.mark.slow
def test_an_evaluation_seen_only_before_the_optimizer_gets_room_beside_its_state(search):
    report = search("evaluates_only_at_first", "--run-steps", 200)
    assert report["batch"] < report["edge_batch"] and not report["risks"]
    assert "evaluation" not in report["covered"]


def test_an_unknown_loss_does_not_switch_training_off(search):
    report = search("skips_small_losses", "--prefer", 4, LEAST_LOSS=0)
    assert report["trials"][-1]["optimizer_steps"] == 120


def test_a_guess_that_may_have_switched_training_off_gives_no_answer(search):
    report = search("skips_small_losses", "--prefer", 4, LEAST_LOSS=1, code=125)
    assert "can only guess" in risks(report)["no-training"] and report["batch"] is None
