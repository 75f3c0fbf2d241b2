"""Runs each program of C unit tests."""

import subprocess

import pytest
from harness import ROOT

pytestmark = pytest.mark.sim_only("they never use a GPU, and are left out of its bundle")


@pytest.mark.parametrize("name", sorted(p.stem for p in ROOT.glob("tests/unit/test_*.c")))
def test_every_case_passes(build, name):
    result = subprocess.run([build / "tests/unit" / name], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0 and "Checks: 0," not in result.stdout, (
        result.stdout + result.stderr
    )
