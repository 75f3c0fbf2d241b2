"""What `find` sees inside PyTorch saves it runs."""

import json
from pathlib import Path

import pytest
from finding import verdicts
from harness import MIB

PROGRAM = Path(__file__).parent / "programs/two_phases.py"
CARD = ["--sim", "1G", "--headroom", 0]
WEIGHTS = 32 * MIB

pytestmark = pytest.mark.sim_only("is sized for a small card")


def test_the_passes_are_seen_under_the_optimizers_peak_and_lead_to_the_edge(find, torch_python):
    command = [torch_python, PROGRAM, "known", "{batch}"]
    context = {"BSSIM_CONTEXT": "200M", "BSGUARD_OVERHEAD": None}
    report = find.report(*CARD, "--confirm-steps", 0, "--", *command, **context)
    assert verdicts(report)[report["batch"] + 1] == "oom" and len(report["trials"]) <= 7

    saved = json.loads((Path(report["output_dir"]) / "search.json").read_text())["trials"]
    first = saved[0]["seen"]
    assert 4 * WEIGHTS <= first["memory.pass_peak_bytes"] < first["torch.live_peak_bytes"]
    for failed in (trial["seen"] for trial in saved if trial["verdict"] == "oom"):
        lacked = failed["torch.wanted_bytes"] + failed["memory.outside_bytes"] - 1024 * MIB
        assert -20 * MIB < lacked <= failed["refusal.bytes"]  # a block is at least 20 MiB


@pytest.mark.parametrize("flags, ways", [("known", 1), ("guessed", 2)])
def test_flags_whose_values_are_known_need_no_second_confirmation(find, torch_python, flags, ways):
    program = ["--", torch_python, PROGRAM, flags, "{batch}"]
    report = find.report(*CARD, "--prefer", 4, "--confirm-steps", 100, *program)
    assert sum(trial["confirming"] for trial in report["trials"]) == ways
