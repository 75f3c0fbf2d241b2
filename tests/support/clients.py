"""Runs a third-party Python package under the shim."""

import importlib.util
import sys

import pytest


def run_client(gpu, module, code, **env):
    if not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not installed (scripts/setup.sh clients has some)")
    result = gpu.run(sys.executable, "-c", "if True:\n" + code, **{"BSGUARD_LIMIT": "1G", **env})
    assert result.returncode == 0, result.stderr
    return result.stdout.split()
