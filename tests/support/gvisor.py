"""Runs commands under real gVisor, which several providers of rented GPUs use."""

import functools
import subprocess
import tempfile

import pytest
from harness import ROOT

RUNSC = ROOT / ".deps/gvisor/runsc"


def sandbox(state):
    return [RUNSC, f"--root={state}", "--network=none", "--ignore-cgroups", "do"]


@functools.cache
def obstacle():
    if not RUNSC.exists():
        return "gVisor is not installed (scripts/setup.sh real)"
    with tempfile.TemporaryDirectory() as state:
        trial = subprocess.run([*sandbox(state), "true"], capture_output=True, text=True)
    return trial.returncode and f"gVisor does not start here: {trial.stderr.strip()[-200:]}"


def in_gvisor(gpu, *argv, **env):
    """It sees our files through an overlay, so nothing that it writes outlasts it. The ledgers are
    in their default folders."""
    if obstacle():
        pytest.skip(obstacle())
    # A pytest in there must not clear up after earlier runs: it renames their folders first, for
    # which the overlay copies them into memory, and a stub model's sparse weights are many GiB.
    own = dict(BSGUARD_DIR=None, BSGUARD_OVERHEAD=None, PYTEST_DEBUG_TEMPROOT=gpu.folder)
    env = gpu.base_env(**own, **env)
    return gpu.finish(gpu.start(*sandbox(gpu.folder / "runsc"), *argv, env=env))
