"""What the tests of installing share."""

import os
import subprocess

import pytest
from harness import ROOT

DEPS = ROOT / os.environ.get("DEPS", ".deps")
OLD_GLIBC = DEPS / f"glibc228/{os.uname().machine}-conda-linux-gnu/sysroot"


def run(*argv, check=True, **options):
    argv = [str(arg) for arg in argv]
    result = subprocess.run(argv, capture_output=True, text=True, **{"cwd": ROOT, **options})
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def make(build, *args, **options):
    return run("make", "-s", f"BUILD={os.path.relpath(build, ROOT)}", *args, **options)


def files_under(folder):
    return {str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir()}


def convnet_batch(command, build, **options):
    """What a copy of the command answers for a bundled workload."""
    program = [build / "workloads/convnet", "--steps", "2", "--batch", "{batch}"]
    return int(run(command, "find", "--sim", "2G", "--", *program, **options).stdout)


def with_own_mounts(script, *args):
    """The words that run a shell script whose mounts nobody else sees."""
    unshare = ["unshare", "--mount", *["--map-root-user"] * bool(os.getuid())]
    if run(*unshare, "true", check=False).returncode:
        pytest.skip("needs a mount namespace, to hide this machine's files")
    return [*unshare, "sh", "-ec", script, "sh", *args]
