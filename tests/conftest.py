"""Fixtures that let one test run on the simulator or on a real GPU."""

import signal
from pathlib import Path

import pytest
from harness import Gpu

# A suite started in the background inherits an ignored SIGINT, and would pass that to its programs.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--build", default="build", help="the build folder under test")
    parser.addoption("--gpu", choices=["sim", "real"], default="sim", help="what to run on")


def pytest_runtest_setup(item):
    real = item.config.getoption("--gpu") == "real"
    marker = item.get_closest_marker("sim_only" if real else "gpu_only")
    if marker:
        pytest.skip(f"needs {'the simulator' if real else 'a GPU'}: {marker.args[0]}")


@pytest.fixture(scope="session")
def build(pytestconfig):
    return Path(pytestconfig.getoption("--build")).resolve()


@pytest.fixture
def gpu(pytestconfig, build, tmp_path):
    device = Gpu(build, tmp_path, simulated=pytestconfig.getoption("--gpu") == "sim")
    yield device
    device.close()
