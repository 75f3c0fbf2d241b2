"""Under private writes a program sees what it would see without them, and the files stay."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from gvisor import in_gvisor
from private import PROGRAMS
from trees import snapshot

PROGRAM = [sys.executable, "-B", PROGRAMS / "random_files.py"]
OPERATIONS = 600
FIRST_SEED = int(os.environ.get("FILES_SEED", 0))
NOBODY = 65534


def plainly(folder, *argv, **options):
    folder.mkdir(exist_ok=True)
    return subprocess.check_output(list(map(str, argv)), cwd=folder, text=True, **options)


def expected(home, seed):
    """Makes the tree, and runs the operations on another like it."""
    plainly(home.work, *PROGRAM, seed)
    plainly(home.gpu.folder / "copy", *PROGRAM, seed)
    lines = plainly(home.gpu.folder / "copy", *PROGRAM, seed, OPERATIONS).splitlines()
    assert sum(not line.rpartition(" ")[2].startswith("E") for line in lines) > OPERATIONS / 4
    return lines


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + 24))
def test_random_operations(home, seed):
    """Every other layer is on another file system."""
    lines, scratch = expected(home, seed), [home.scratch, home.gpu.ledgers][seed % 2]
    assert home.simulate(*PROGRAM, seed, OPERATIONS, TMPDIR=scratch).stdout.splitlines() == lines


@pytest.mark.parametrize("seed", range(100, 104))
def test_random_operations_in_a_layer_that_several_machines_share(home, seed):
    lines, before = expected(home, seed), snapshot(home.work)
    flags = ["--sim", "1G", "--launcher", "env", "--output-dir", home.scratch / "out"]
    script = ["sh", "-c", '"$@"; exit 126', "{batch}", *PROGRAM, seed, OPERATIONS]
    home.bsguard("find", *flags, "--", *script, code=125)
    (log,) = home.scratch.glob("out/*-batch-*/output.log")
    assert log.read_text().splitlines() == lines and snapshot(home.work) == before


@pytest.mark.parametrize("seed", range(200, 204))
def test_random_operations_where_all_are_written_through(home, seed):
    lines = expected(home, seed)
    flags = ["--sim", "1G", "--write-through", "."]
    assert (
        home.bsguard("run", *flags, "--", *PROGRAM, seed, OPERATIONS).stdout.splitlines() == lines
    )
    assert plainly(home.work, *PROGRAM, seed, 0) == plainly(
        home.gpu.folder / "copy", *PROGRAM, seed, 0
    )


@pytest.mark.parametrize("seed", range(300, 306))
def test_random_operations_with_no_root(gpu, seed):
    """In folders that such a user can reach, and with the system's Python."""
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        for part in "bsguard", "libbsguard.so", "libbsguard-writes.so":
            shutil.copy(gpu.build / part, top)
        for part in "sim", "python":
            shutil.copytree(gpu.build / part, top / part, symlinks=True)
        program = ["/usr/bin/python3", "-B", shutil.copy(PROGRAM[-1], top), seed]
        top.chmod(0o777)
        for folder in top / "work", top / "copy":
            plainly(top, "mkdir", folder, **user)
            plainly(folder, *program, **user)
        before, env = snapshot(top / "work"), {"TMPDIR": name, "BSGUARD_DIR": f"{name}/ledgers"}
        run = [top / "bsguard", "run", "--sim", "1G", "--"]
        seen = plainly(top / "work", *run, *program, OPERATIONS, env=env, **user)
        assert seen.splitlines() == plainly(top / "copy", *program, OPERATIONS, **user).splitlines()
        assert snapshot(top / "work") == before


def test_random_operations_under_gvisor(gpu):
    script = """set -e
    listing() { find . -printf '%p %s %m %T@\\n' -type f -exec cksum {} \\; | sort; }
    for seed in 400 401; do
        mkdir -p $seed/work $seed/copy
        (cd $seed/copy && "$@" $seed && "$@" $seed 300 >../expected)
        cd $seed/work && "$@" $seed && listing >../before
        "$BSGUARD" run --sim 1G -- "$@" $seed 300 | diff ../expected -
        listing | diff ../before - && cd ../..
    done"""
    result = in_gvisor(
        gpu, "sh", "-c", script, "sh", *PROGRAM, IS_GVISOR=1, BSGUARD=gpu.build / "bsguard"
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("names", ["os shutil pathlib tempfile", "posix glob mmap fcntl fileio"])
def test_cpythons_own_tests(home, names):
    if subprocess.run(
        ["/usr/bin/python3", "-c", "import test.test_os"], capture_output=True
    ).returncode:
        pytest.skip("needs Debian's tests of Python, from scripts/setup.sh clients")
    result = home.simulate(
        "/usr/bin/python3", "-m", "test", *(f"test_{name}" for name in names.split())
    )
    assert "SUCCESS" in result.stdout
