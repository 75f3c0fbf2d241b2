"""The end-to-end fixtures, and an interpreter that has PyTorch."""

import os
import shutil
import sys

import pytest
from harness import ROOT

sys.path.append(str(ROOT))
from tests.e2e.conftest import *  # noqa: E402, F403


@pytest.fixture(scope="session")
def torch_python():
    wanted = os.environ.get("TORCH_PYTHON") or ROOT / ".deps/torch13/bin/python"
    found = shutil.which(wanted)
    if not found:
        pytest.exit(f"no interpreter at {wanted}: run `make check-torch`, or set TORCH_PYTHON", 2)
    # Not resolved: a virtual environment is known by the path of its link.
    return os.path.abspath(found)
