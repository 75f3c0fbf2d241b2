"""The search spends no runs that it can do without."""

import pytest
from finding import verdicts, warned

SMALL_CARD = ["--sim", "64M", "--headroom", 0]


@pytest.mark.parametrize("card", ["t4", "a100-40g"])
@pytest.mark.parametrize("width", [2048, 3000])
def test_an_edge_that_pages_decide_is_not_bisected(find, gpu, card, width):
    mlp = [gpu.build / "workloads/mlp", "--width", width, "--batch", "{batch}"]
    report = find.report("--sim", card, "--", *mlp)
    assert report["batch"] > 50000 and verdicts(report)[report["batch"] + 1] == "oom"
    assert len(report["trials"]) <= 7


@pytest.mark.parametrize(
    "reads, ways", [("false", 1), ("[ {batch} = 2 ]", 1), ("[ {batch} != 2 ]", 2)]
)
def test_only_an_answer_that_read_a_guessed_flag_is_confirmed_twice(find, reads, ways):
    report = find.report(*SMALL_CARD, *find.shell(f"if {reads}; then $T if_one=0; else $T; fi"))
    answers = [trial for trial in report["trials"] if trial["batch"] == report["batch"]]
    assert sum(trial["confirming"] for trial in answers) == ways
    assert warned(report, "both ways") == (ways == 2)
