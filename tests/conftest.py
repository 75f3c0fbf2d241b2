"""The options, markers and fixtures of every suite. A test's folder is its suite and its marker."""

import functools
import os
import shutil
import signal
from pathlib import Path

import pytest
from cluster import Cluster
from finding import Finder
from harness import ROOT, Gpu
from offline import run_offline
from pacing import Clock
from private import Home
from users import Node

# A suite started in the background inherits an ignored SIGINT, and would pass that to its programs.
signal.signal(signal.SIGINT, signal.default_int_handler)
# So does nohup with a hang-up.
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Tests with one of these markers get no --write-through for their folder.
AS_USERS_RUN_IT = ("writes", "torch", "recipes", "install")


def pytest_addoption(parser):
    parser.addoption("--build", default="build", help="the build folder under test")
    parser.addoption("--gpu", choices=["sim", "real"], default="sim", help="what to run on")
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="fail any test that skips, unless for want of a GPU or of a GPU's record",
    )


def pytest_itemcollected(item):
    if item.path.parents[1] == ROOT / "tests":
        item.add_marker(item.path.parent.name)


def pytest_collection_modifyitems(items):
    """The longest go first, so that no core is left idle at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("recipes", "install"))


def want_of_hardware(item):
    """Why the test cannot run on this kind of GPU, if it cannot."""
    real = item.config.getoption("--gpu") == "real"
    if marker := item.get_closest_marker("sim_only" if real else "gpu_only"):
        return f"needs {'the simulator' if real else 'a GPU'}: {marker.args[0]}"
    marker = item.get_closest_marker("no_record")
    return marker and marker.args[0]


def pytest_runtest_setup(item):
    if reason := want_of_hardware(item):
        pytest.skip(reason)


def forbid_skip(config, report):
    if report.skipped and config.getoption("--no-skips"):
        is_xfail = vars(report).pop("wasxfail", None) is not None
        reason = "it was expected to fail" if is_xfail else report.longrepr[-1]
        report.outcome, report.longrepr = "failed", f"--no-skips: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if not want_of_hardware(item):
        forbid_skip(item.config, report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    forbid_skip(collector.config, (yield).get_result())


@pytest.fixture(scope="session")
def build(pytestconfig):
    return Path(pytestconfig.getoption("--build")).resolve()


@pytest.fixture
def gpu(request, build, tmp_path):
    on_slurm = request.node.get_closest_marker("slurm")
    before = request.getfixturevalue("cluster").enter(tmp_path) if on_slurm else []
    device = Gpu(build, tmp_path, request.config.getoption("--gpu") == "sim", before)
    device.writes_through = not any(map(request.node.get_closest_marker, AS_USERS_RUN_IT))
    yield device
    device.close()


@pytest.fixture
def sweep(gpu):
    return Finder(gpu, "sweep")


@pytest.fixture
def find(gpu):
    return Finder(gpu)


@pytest.fixture
def clock(gpu):
    return Clock(gpu)


@pytest.fixture
def offline(gpu):
    return functools.partial(run_offline, gpu)


def find_python(variable, venv):
    wanted = os.environ.get(variable) or ROOT / ".deps" / venv / "bin/python"
    found = shutil.which(wanted)
    if not found:
        pytest.skip(f"no interpreter at {wanted}: run `scripts/setup.sh all`, or set {variable}")
    # Not resolved: a virtual environment is known by the path of its link.
    return os.path.abspath(found)


@pytest.fixture(scope="session")
def torch_python():
    return find_python("TORCH_PYTHON", "torch13")


@pytest.fixture(scope="session")
def old_torch_python():
    """The oldest PyTorch that is tested, with NumPy and no trainers."""
    return find_python("OLD_TORCH_PYTHON", "torch26")


@pytest.fixture(scope="session")
def cluster(build):
    if obstacle := Cluster.obstacle():
        pytest.skip(obstacle)
    with Cluster.started(build) as started:
        yield started


@pytest.fixture(scope="session")
def trackers_python():
    return find_python("TRACKERS_PYTHON", "trackers")


@pytest.fixture
def home(gpu):
    return Home(gpu)


@pytest.fixture
def node(gpu):
    with Node.made(gpu) as made:
        yield made
