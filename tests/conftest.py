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

# A suite started in the background inherits an ignored SIGINT, and would pass that to its programs.
signal.signal(signal.SIGINT, signal.default_int_handler)
# So does nohup with a hang-up.
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--build", default="build", help="the build folder under test")
    parser.addoption("--gpu", choices=["sim", "real"], default="sim", help="what to run on")
    parser.addoption(
        "--no-missing",
        action="store_true",
        help="fail, not skip, where PyTorch, Slurm or a cross compiler is missing",
    )


def pytest_itemcollected(item):
    if item.path.parents[1] == ROOT / "tests":
        item.add_marker(item.path.parent.name)


def pytest_runtest_setup(item):
    real = item.config.getoption("--gpu") == "real"
    marker = item.get_closest_marker("sim_only" if real else "gpu_only")
    if marker:
        pytest.skip(f"needs {'the simulator' if real else 'a GPU'}: {marker.args[0]}")


@pytest.fixture(scope="session")
def missing(pytestconfig):
    """Call it with what a whole suite lacks."""
    return pytest.fail if pytestconfig.getoption("--no-missing") else pytest.skip


@pytest.fixture(scope="session")
def build(pytestconfig):
    return Path(pytestconfig.getoption("--build")).resolve()


@pytest.fixture
def gpu(request, build, tmp_path):
    on_slurm = request.node.get_closest_marker("slurm")
    before = request.getfixturevalue("cluster").enter(tmp_path) if on_slurm else []
    device = Gpu(build, tmp_path, request.config.getoption("--gpu") == "sim", before)
    yield device
    device.close()


@pytest.fixture
def sweep(gpu):
    return Finder(gpu, "sweep")


@pytest.fixture
def find(gpu):
    return Finder(gpu)


@pytest.fixture
def offline(gpu):
    return functools.partial(run_offline, gpu)


def find_python(variable, venv, missing):
    wanted = os.environ.get(variable) or ROOT / ".deps" / venv / "bin/python"
    found = shutil.which(wanted)
    if not found:
        missing(f"no interpreter at {wanted}: run `scripts/setup.sh torch`, or set {variable}")
    # Not resolved: a virtual environment is known by the path of its link.
    return os.path.abspath(found)


@pytest.fixture(scope="session")
def torch_python(missing):
    return find_python("TORCH_PYTHON", "torch13", missing)


@pytest.fixture(scope="session")
def old_torch_python(missing):
    """The oldest PyTorch that is tested, with NumPy and no trainers."""
    return find_python("OLD_TORCH_PYTHON", "torch26", missing)


@pytest.fixture(scope="session")
def cluster(build, missing):
    if obstacle := Cluster.obstacle():
        missing(obstacle)
    with Cluster.started(build) as started:
        yield started
