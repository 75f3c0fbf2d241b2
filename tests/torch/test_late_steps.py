"""Which of a plain loop's late steps a trial brings forward, on each release of Python."""

import os
import sys
from pathlib import Path

import pytest
from harness import ROOT

PROGRAM = Path(__file__).parent / "programs/turning.py"
DONE_AT = {
    "periodic": "95",
    "on_one_line": "95",
    "on_several_lines": "95",
    "from_a_threshold_on": "95 96 97 98 99 100",
    "switched_off": "",
    "past_the_last_step": "",
    "past_each_epochs_end": "",
    "past_a_break": "",
    "past_a_whiles_end": "",
    "past_a_flag": "",
    "keeps_nothing": "",
}


@pytest.mark.parametrize("version", ["own", "3.9", "3.10", "3.12", "3.13", "3.14"])
def test_only_what_the_real_run_comes_to_is_brought_forward(gpu, version):
    python = ROOT / os.environ.get("DEPS", ".deps") / f"python{version}/bin/python"
    if version == "own":
        python = sys.executable
    elif not python.exists():
        pytest.skip(f"needs Python {version}, from scripts/setup.sh clients")
    done_at = {}
    for loop in DONE_AT:
        result = gpu.run(
            python, "-B", PROGRAM, loop, guarded=False, PYTHONPATH=gpu.build / "python"
        )
        assert result.returncode == 0 and not result.stderr, result.stderr
        done_at[loop] = result.stdout.removesuffix("\n")
    assert done_at == DONE_AT
