"""Runs a user's own pytest suite with our plugin."""

import re
import sys
import textwrap
from pathlib import Path

import pytest

PLUGIN = ["-p", "bsguard.pytest_plugin"]


def suite_env(gpu, **extra):
    """Another interpreter may have no pytest, so it borrows this one, which is pure Python."""
    folders = [gpu.build / "python", Path(__file__).parent, Path(pytest.__file__).parents[1]]
    env = {
        "PYTHONPATH": ":".join(map(str, folders)),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
        "PYTHONDONTWRITEBYTECODE": 1,
        "PYTEST_XDIST_WORKER": None,
        "COLUMNS": 400,
        "TMPDIR": gpu.folder,
    }
    return gpu.base_env(**{**env, **extra})


def write_suite(gpu, source, name="test_it.py"):
    (gpu.folder / "pytest.ini").touch()
    (gpu.folder / name).write_text(textwrap.dedent(source))


def run_suite(gpu, *args, before=(sys.executable, "-m", "pytest", *PLUGIN), **env):
    """The finished process, with each test's outcome by name as `outcomes`."""
    result = gpu.finish(gpu.start(*before, "-v", "-rA", *args, env=suite_env(gpu, **env)))
    result.outcomes = dict(re.findall(r"^\S*::(\S+) ([A-Z]+)\b", result.stdout, re.M))
    result.text = result.stdout + result.stderr
    return result
