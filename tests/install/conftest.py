"""These tests take the same --build flag as the end-to-end tests."""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--build", default="build", help="the build folder under test")


@pytest.fixture(scope="session")
def build(pytestconfig):
    return Path(pytestconfig.getoption("--build")).resolve()
