"""Python's frames in traces and fault rules, on each release of CPython that can be had."""

import collections
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MIB, ROOT

PROGRAMS = ROOT / "tests/programs/python"
MOST_FRAMES = 256

TWO_LINES = """\
from driver_api import *
cuda = Cuda().start()
def take():
    return cuda.linear(MIB)[0]
first = [take() for _ in range(50)]
second = [take() for _ in range(2)]
print(set(first), second)
"""


def interpreter(version):
    if version == "own":
        return sys.executable
    path = ROOT / os.environ.get("DEPS", ".deps") / f"python{version}/bin/python"
    if not path.exists():
        pytest.skip(f"needs Python {version}: run `scripts/setup.sh clients`")
    return path


@pytest.fixture(params=["own", "3.9", "3.10", "3.12", "3.13", "3.14"])
def python(request):
    return interpreter(request.param)


@pytest.fixture
def two_lines(gpu):
    """Runs that script, from a folder of any name."""

    def run(folder="project", python=sys.executable, **env):
        script = gpu.folder / folder / "train.py"
        script.parent.mkdir(exist_ok=True)
        script.write_text(TWO_LINES)
        result = gpu.run(python, "-B", script, PYTHONPATH=ROOT / "tests/support", **env)
        assert result.returncode == 0, result.stderr
        return result

    return run


def test_the_table_agrees_with_the_headers(python, tmp_path):
    ask = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = Path(subprocess.check_output([python, "-c", ask], text=True).strip())
    if not (headers / "Python.h").exists():
        pytest.skip(f"{headers} has no Python.h")
    build = ["cc", f"-I{headers}", f"-I{ROOT}/src", "-x", "c", PROGRAMS / "layout.c.in"]
    subprocess.run([*build, "-o", tmp_path / "layout"], check=True)
    result = subprocess.run([tmp_path / "layout"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_every_stack_is_the_one_that_python_sees(gpu, python):
    result = gpu.run(python, PROGRAMS / "frames.py", "log", BSGUARD_TRACE="t")
    assert result.returncode == 0, result.stderr
    expected = collections.Counter()
    for line in (gpu.folder / "log").read_text().splitlines():
        size, frames = json.loads(line)
        names = [f"{name} ({Path(file).name}:{line})" for name, file, line in frames]
        expected[tuple(names[:MOST_FRAMES])] += size
    _, report = gpu.bsguard_json("report", "t")
    traced = {}
    for site in report["exit"]["sites"]:
        stack = tuple(frame for frame in site["stack"] if ".py:" in frame)
        assert stack not in traced, "one stack has become two sites"
        traced[stack] = site["bytes"]
    assert len(expected) > 150 and traced == expected
    assert len(report["processes"]) == 2


def test_a_free_threaded_python_gets_native_frames_and_a_warning(gpu, two_lines):
    result = two_lines(python=interpreter("3.14t"), BSGUARD_TRACE="t")
    assert result.stderr.count("call stacks will have no Python lines") == 1
    _, report = gpu.bsguard_json("report", "t")
    assert report["exit"]["requested_bytes"] == 52 * MIB
    assert ".py:" not in json.dumps(report["exit"])


def test_a_daemon_thread_may_allocate_while_python_ends(gpu, python):
    code = (
        "import threading, time; from driver_api import *\n"
        "def churn():\n"
        "    cuda = Cuda().start(); started.set()\n"
        "    while True: cuda.linear(MIB)[1]()\n"
        "started = threading.Event(); threading.Thread(target=churn, daemon=True).start()\n"
        "started.wait(); time.sleep(0.01)"
    )
    for _ in range(5):
        env = {"PYTHONPATH": ROOT / "tests/support", "BSGUARD_TRACE": "t"}
        assert gpu.run(python, "-B", "-c", code, **env).returncode == 0


@pytest.mark.parametrize(
    "rule, printed",
    [
        ("line=train.py:6", "{0} [2, 2]"),
        ("line=./train.py:5", "{2} [0, 0]"),
        ("line=project/tr*.py:6,nth=2", "{0} [0, 2]"),
        ("line=/*/project/train.py:4", "{2} [2, 2]"),
        ("line=train.py:6,site=take", "{0} [2, 2]"),
        ("line=train.py:6,site=give", "{0} [0, 0]"),
        ("line=rain.py:6", "{0} [0, 0]"),
        ("line=train.py:7", "{0} [0, 0]"),
    ],
)
def test_a_rule_fails_the_requests_of_one_line(two_lines, rule, printed):
    result = two_lines(BSGUARD_INJECT=rule)
    assert result.stdout == printed + "\n"
    assert ("never fired" in result.stderr) == ("2" not in printed)


def test_two_lines_are_two_sites_whose_ids_hold_in_another_run_and_folder(gpu, two_lines):
    two_lines(BSGUARD_TRACE="t")
    _, report = gpu.bsguard_json("report", "t")
    many, few = report["exit"]["sites"]
    assert (many["allocations"], few["allocations"]) == (50, 2)
    assert "<module> (train.py:6)" in few["stack"] and report["exit"]["uses"] is None
    assert two_lines("moved", BSGUARD_INJECT=f"site={few['site']}").stdout == "{0} [2, 2]\n"
