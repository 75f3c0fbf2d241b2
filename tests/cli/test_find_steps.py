"""Counting and timing a trial's steps, and confirming the answer over many more."""

import pytest
from finding import EDGE, EXACT, REGEX, only, verdicts, warned
from pacing import TIMEOUT


def trial_at_ten(find, *args, **env):
    (trial,) = find.report(*EXACT, *only(10), *args, **env)["trials"]
    return trial


def exactly(find, speed):
    return pytest.approx(speed, rel=1e-4 if find.gpu.simulated else 0.05)


def test_speed_of_steps_that_take_a_known_time(find):
    trial = trial_at_ten(find, *find.timed("step_us=25000", "first_ms=300"))
    assert trial["samples_per_second"] == exactly(find, 400)


@pytest.mark.parametrize(
    "pattern, output", [(r"step (\d+)", "steps"), ("loss", "steps"), (r"(?:\| )(\d+)/\d+", "bar")]
)
def test_printed_steps_are_timed_by_when_their_lines_arrive(find, pattern, output):
    """A busy machine can only lengthen a step. tests/unit/test_find.c has the exact sums."""
    command = find.trainee(f"print={output}", "step_us=25000", "first_ms=300", "await_reader=1")
    trial = trial_at_ten(find, "--steps", 24, "--step-regex", pattern, *command)
    assert 0.025 <= 10 / trial["samples_per_second"] <= (trial["seconds"] - 0.3) / 24


@pytest.mark.sim_only("needs kernels of a known length")
def test_speed_is_the_devices_though_the_host_runs_ahead(find):
    trial = trial_at_ten(find, *find.timed("step_us=1200"), BSSIM_KERNEL_US=200)
    assert trial["samples_per_second"] == exactly(find, 10 / (12 * 200e-6))


def test_a_programs_own_marks_override_detection(find):
    trial = trial_at_ten(find, *find.timed("passes=4", "mark=1", "step_us=40000"))
    assert trial["samples_per_second"] == exactly(find, 250)


@pytest.mark.sim_only("needs kernels of a known length")
def test_passes_that_were_queued_under_an_earlier_unit_are_not_timed(find):
    """An H100 was given three times its speed: layers had been timed until steps were seen."""
    command = find.timed("passes=8", "mark=11", "step_us=0")
    trial = trial_at_ten(find, "--steps", 100, *command, BSSIM_KERNEL_US=200)
    assert trial["samples_per_second"] == exactly(find, 10 / (8 * 12 * 200e-6))


def test_a_trial_is_stopped_once_it_has_run_its_steps(find):
    """The trainee runs at most nine steps ahead of what the command has read."""
    flags = ["--sim", "64M", "--max-batch", 4, "--confirm-steps", 100]
    report = find.report(*flags, *find.trainee("mark=1", "step_us=0"))
    short, confirming = (trial["steps"] for trial in report["trials"])
    assert 13 <= short <= 13 + 2 * 9 and 103 <= confirming <= 103 + 2 * 9


def test_the_confirming_run_goes_on_to_the_end_and_runs_no_small_size_there(find):
    report = find.report(*EXACT, *find.trainee("late_step=300", "late=8", "steps=300", "step_us=0"))
    assert (report["batch"], report["covered"]) == (24, ["end"])
    assert min(trial["batch"] for trial in report["trials"] if trial["steps"] >= 299) >= 12


def test_the_confirming_run_of_an_endless_program_ends_within_its_budget(find):
    report = find.report(
        *EXACT, "--prefer", 4, "--run-steps", 400, *find.trainee("mark=1", "step_us=0")
    )
    assert 400 <= report["confirmed_steps"] <= 400 + 2 * 9 and report["covered"] == []


def test_a_late_error_that_is_not_of_memory_leaves_the_answer_of_the_first_steps(find):
    script = "$T steps=300 step_us=0 && sleep 0.2 && echo ValueError: no metric && exit 3"
    report = find.report(*EXACT, "--prefer", 4, *find.shell(script))
    assert report["batch"] == 4 and report["covered"] == []
    assert warned(report, "ValueError: no metric, so it was run for its first steps alone")


def test_the_batch_is_one_that_needs_no_retries(find):
    report = find.report(
        "--limit", "66M", "--headroom", "2M", *find.trainee("cache=12", "steps=200")
    )
    assert (report["batch"], report["edge_batch"], report["risks"]) == (22, EDGE, [])


def test_the_regex_overrides_detection(find):
    command = find.trainee("passes=4", "print=steps", "steps=20")
    counted = find.report(*EXACT, *only(1), "--steps", 0, *REGEX, *command)
    detected = find.report(*EXACT, *only(1), "--steps", 0, *command)
    assert counted["trials"][0]["steps"] == 20 and detected["trials"][0]["steps"] > 70


def test_with_no_steps_found_trials_finish_or_time_out_and_it_is_said(find, clock):
    report = find.report(*EXACT, *find.trainee("passes=0", "steps=5"))
    assert report["batch"] == EDGE and "No steps were found" in report["stderr"]
    assert all(trial["samples_per_second"] is None for trial in report["trials"])
    endless = find.trainee("passes=0", "spend_s=1")
    assert "--step-regex" in find.fails(*EXACT, *TIMEOUT, *endless, **clock.env())


@pytest.mark.parametrize("flags", [REGEX, []])
def test_memory_first_taken_after_a_short_trial_lowers_the_answer(find, flags):
    command = find.trainee("late_step=90", "late=8", "print=steps")
    report = find.report(*EXACT, "--multiple-of", 4, "--min-batch", 24, *flags, *command)
    assert (report["batch"], verdicts(report)[EDGE]) == (24, "oom")
    assert report["confirmed_steps"] >= 100 and "failed its confirming run" in report["stderr"]


def test_what_comes_after_the_confirming_run_is_named_as_not_covered(find):
    command = find.trainee("late_step=300", "late=8", "steps=300")
    report = find.report(*EXACT, "--prefer", EDGE, "--confirm-steps", 100, *command)
    assert report["batch"] == EDGE and "evaluation or saving is not covered" in report["stderr"]
    assert find.report(*EXACT, "--steps", 0, *command, "step_us=0")["batch"] == 24


def test_rising_memory_is_flagged_with_the_step_at_which_it_runs_out(find):
    command = find.trainee("leak=2", "print=steps")
    report = find.report("--limit", "1G", "--prefer", 8, "--accept", "rising", *REGEX, *command)
    assert warned(report, f"about step {report['limit_step']}")
    assert report["limit_step"] == pytest.approx((1024 - 24) / 2, rel=0.15)


def test_a_leak_that_fills_the_card_at_every_size_gives_no_batch(find):
    command = find.trainee("leak=2", "print=steps", "step_us=0")
    said = find.fails("--limit", "1G", "--prefer", 8, *REGEX, *command)
    assert "no size can be vouched for (rising): even at batch 1" in said


def test_slow_steps_shorten_the_confirming_run_but_do_not_fail_it(find, clock):
    flags = ["--prefer", 4, "--confirm-steps", 100000, *TIMEOUT]
    report = find.report(*EXACT, *flags, *find.trainee("spend_s=1"), **clock.env())
    assert report["batch"] == 4 and warned(report, "--timeout ended the confirming run")


def test_the_fastest_batch_is_not_the_one_slowed_by_retries(find):
    command = find.timed("cache=16", "retry_cost=4", "step_us=20000")
    flags = ["--goal", "fastest", "--multiple-of", 8, "--confirm-steps", 0]
    report = find.report(*EXACT, *flags, *command)
    assert (report["batch"], verdicts(report)[24]) == (16, "recovered")
    assert "step times varying by" in report["stderr"]


def test_the_simulator_gives_no_speed_and_says_what_it_is(find):
    report = find.report("--sim", "64M", "--headroom", 0, *find.trainee())
    assert (report["batch"], report["simulated"]) == (EDGE, True)
    assert all(trial["samples_per_second"] is None for trial in report["trials"])
    assert warned(report, "junk") and not warned(report, "both ways")


@pytest.mark.parametrize(
    "call, cause",
    [("gl_interop", "cuGraphicsUnregisterResource"), ("private_table", "-cudart shared")],
)
@pytest.mark.parametrize("batch", [2, 100])
def test_what_the_simulator_cannot_run_is_neither_fits_nor_oom(find, call, cause, batch):
    report = find.report("--sim", "64M", *only(batch), *find.trainee(f"call={call}"), code=125)
    assert verdicts(report) == {batch: "unsupported"} and cause in report["error"]


@pytest.mark.parametrize("way", ["if_zero", "if_one"])
def test_values_read_back_are_tried_both_ways_and_the_worse_is_kept(find, way):
    report = find.report("--sim", "64M", "--headroom", 0, *find.trainee(f"{way}=14"))
    assert report["batch"] == 20 and warned(report, "both ways")
    passes = [t for t in report["trials"] if t["batch"] == 20 and t["confirming"]]
    assert {trial["read_byte"] for trial in passes} == {0, 1}


def test_a_pattern_may_be_written_as_in_python(find):
    flags = ["--step-regex", r"(?i)\ASTEP.*?(?P<n>\d+)", *only(4)]
    report = find.report(*EXACT, *flags, *find.trainee("print=steps"))
    assert report["batch"] == 4 and report["trials"][0]["steps"] >= 13


@pytest.mark.parametrize("pattern", [r"\<step (\d+)", r"step\> (\d+)"])
def test_greps_edges_of_a_word_are_refused_with_the_remedy(find, pattern):
    assert r"use \b" in find.fails("--step-regex", pattern, *find.trainee())


def test_lines_that_would_take_for_ever_to_match_are_left_out_with_a_warning(find):
    noise = f"yes '{'a' * 200}!: 5' | head -n 1000"
    flags = ["--step-regex", r"^(?:[a-z]+ ?)+:? (\d+)", *only(4)]
    report = find.report(*EXACT, *flags, *find.shell(f"{noise}; $T print=steps"))
    assert report["batch"] == 4 and warned(report, "ran out of time on 1000 lines")
