"""`--within`: the search stops once a size that passed is close to one that failed."""

import pytest
from finding import EDGE, EXACT, risks, verdicts

FIVE = ["--within", "5%"]
ROUGH = "not an exact edge"
# The peak does not show this edge coming.
HIDDEN_EDGE = 777
HIDES_ITS_EDGE = f"$T steps=0 sample=32 fixed=$(({{batch}} > {HIDDEN_EDGE} ? 64 : 8))"


def assert_is_within(report, share):
    batch, failed = report["batch"], report["failed_batch"]
    assert batch + 1 < failed <= batch * (1 + share)
    assert (verdicts(report)[batch], verdicts(report)[failed]) == ("fits", "oom")
    closing = report["notes"][0]
    assert closing.startswith(f"Use batch {batch} ") and closing in report["stderr"]
    assert f"{failed} did not fit ({ROUGH}" in closing


@pytest.mark.parametrize("text, share", [("5%", 0.05), ("2.5%", 0.025), ("100%", 1)])
def test_it_saves_runs_and_names_the_size_that_failed(find, text, share):
    exact = find.report(*EXACT, *find.shell(HIDES_ITS_EDGE))
    rough = find.report(*EXACT, "--within", text, *find.shell(HIDES_ITS_EDGE))
    assert_is_within(rough, share)
    assert len(rough["trials"]) < len(exact["trials"])


@pytest.mark.parametrize("flags", [[], ["--within", 0], ["--within", "0%"]])
def test_by_default_the_edge_is_exact(find, flags):
    report = find.report(*EXACT, *flags, *find.shell(HIDES_ITS_EDGE))
    assert (report["batch"], report["failed_batch"]) == (HIDDEN_EDGE, HIDDEN_EDGE + 1)
    assert ROUGH not in report["stderr"]


@pytest.mark.parametrize("flags, batch, failed", [([], EDGE, 29), (["--multiple-of", 8], 24, 32)])
def test_the_next_allowed_size_is_always_close_enough(find, flags, batch, failed):
    report = find.report(*EXACT, *FIVE, *flags, *find.trainee("steps=0"))
    assert (report["batch"], report["failed_batch"]) == (batch, failed)
    assert ROUGH not in report["stderr"]


def test_only_allowed_sizes_are_run(find):
    report = find.report(*EXACT, *FIVE, "--multiple-of", 4, *find.shell(HIDES_ITS_EDGE))
    assert_is_within(report, 0.05)
    assert all(size % 4 == 0 for size in verdicts(report))


@pytest.mark.parametrize("flag", ["--max-batch", "--prefer"])
def test_with_no_failure_it_goes_to_the_top(find, flag):
    report = find.report(*EXACT, *FIVE, flag, 770, *find.shell(HIDES_ITS_EDGE))
    assert (report["batch"], report["failed_batch"]) == (770, None)
    assert ROUGH not in report["stderr"]


def test_a_preferred_size_that_fails_is_a_failure_like_any_other(find):
    report = find.report(*EXACT, *FIVE, "--prefer", 780, *find.shell(HIDES_ITS_EDGE))
    assert_is_within(report, 0.05)
    assert report["failed_batch"] == 780


def test_a_ceiling_of_the_programs_own_is_found_exactly(find):
    script = "[ {batch} -le 500 ] || exit 2; $T steps=0 sample=32"
    report = find.report(*EXACT, *FIVE, *find.shell(script))
    assert (report["batch"], report["failed_batch"]) == (500, 501)


def test_the_answer_is_confirmed_and_lowered_if_that_fails(find):
    program = find.trainee("sample=64", "late_step=150", "late=16", "mark=1")
    report = find.report(*EXACT, "--within", "20%", "--confirm-steps", 200, *program)
    assert report["batch"] <= 640 < report["failed_batch"] <= 1.2 * report["batch"]
    assert "failed its confirming run" in report["stderr"]


def test_an_answer_that_needs_retries_claims_only_the_clean_batch_that_was_run(find):
    report = find.report(*EXACT, *FIVE, *find.trainee("steps=0", "cache=16"))
    assert report["clean_batch"] < report["batch"]
    assert "the largest that ran without them" in risks(report)["retries"]


def test_a_search_can_be_resumed_with_a_finer_share(find):
    program = find.shell(HIDES_ITS_EDGE)
    rough = find.report(*EXACT, "--within", "20%", "--output-dir", "search", *program)
    assert_is_within(rough, 0.2)
    exact = find.report(*EXACT, "--resume", "search", *program)
    assert exact["batch"] == HIDDEN_EDGE and ROUGH not in exact["stderr"]
    sizes = [trial["batch"] for trial in exact["trials"]]
    assert sizes[: len(rough["trials"])] == list(verdicts(rough)) and len(set(sizes)) == len(sizes)
    again = find.report(*EXACT, *FIVE, "--resume", "search", *program)
    assert (again["batch"], len(again["trials"])) == (HIDDEN_EDGE, len(sizes))


@pytest.mark.parametrize(
    "flags, cause",
    [
        *(([text], "not a percentage such as 5%") for text in ["5", "0.05", "8M", "some", ""]),
        (["101%"], "more than 100%"),
        (["-5%"], "-5%"),
        (["5%%"], "5%%"),
        (["5%", "--goal", "fastest"], "no effect with --goal fastest"),
    ],
)
def test_a_bad_share_is_named_before_any_trial(find, flags, cause):
    messages = find.fails("--within", *flags, *find.trainee())
    assert "--within" in messages and cause in messages
    assert not list(find.gpu.folder.glob("bsguard-find-*"))
