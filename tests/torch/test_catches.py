"""What torture is told of a caught error, on each release of Python."""

import json
import os
import sys
from pathlib import Path

import pytest
from harness import ROOT

PROGRAM = Path(__file__).parent / "programs/catching.py"
TOLD = {
    "lets_go": ["gone lets_go"],
    "keeps_the_error": ["alive keeps_the_error"],
    "keeps_the_traceback": ["alive keeps_the_traceback"],
    "keeps_a_cleared_error": ["gone keeps_a_cleared_error"],
    "clears_a_kept_traceback": ["gone keeps_the_traceback"],
    "manager_lets_go": ["gone manager_lets_go"],
    "manager_keeps": ["alive manager_keeps"],
    "in_another_thread": [],
    "left_to_futures": [],
    "left_to_tasks": [],
    "mistypes_a_name_about_memory": ["AttributeError dies"],
    "mistypes_a_models_attribute": ["AttributeError dies"],
    "manager_slips": ["IndexError manager_slips"],
    "gives_up": [],
    "expects_the_hosts_error": ["- expects_the_hosts_error"],
    "expects_other_words": ["- expects_other_words"],
    "knows_the_words_and_gives_up": [],
    "knows_it_further_out": [],
}


@pytest.mark.parametrize("version", ["own", "3.9", "3.10", "3.12", "3.13", "3.14"])
def test_the_handler_and_whether_its_errors_frames_are_alive(gpu, version):
    python = ROOT / os.environ.get("DEPS", ".deps") / f"python{version}/bin/python"
    if version == "own":
        python, version = sys.executable, "{}.{}".format(*sys.version_info)
    elif not python.exists():
        pytest.skip(f"needs Python {version}, from scripts/setup.sh clients")
    result = gpu.run(python, "-B", PROGRAM, *TOLD, guarded=False, PYTHONPATH=gpu.build / "python")
    assert result.returncode == 0 and not result.stderr, result.stderr
    told = json.loads(result.stdout)
    expected = dict(TOLD)
    if version == "3.12":
        expected["manager_lets_go"] = ["alive manager_lets_go"]  # contextlib leaves a cycle there
    assert {name: [mark.split(" ", 5)[5] for mark in told[name]] for name in told} == expected

    lines = ["", *(line.strip() for line in PROGRAM.read_text().splitlines())]
    for name, shown in {
        "lets_go": ["try:", "attempt()", "except Full:", "attempt()"],
        "manager_keeps": ["with ignoring(True):", "attempt()", "", "attempt()"],
    }.items():
        assert [lines[int(number)] for number in told[name][0].split()[1:5]] == shown
