"""The pytest plugin: --bsguard-sim, the marker gpu_memory_limit and the fixture out_of_memory.

Every pytest run loads it, whatever its release. So it keeps to pytest's older interfaces, and
imports the rest of the package only for a session or a test that needs it."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ._pytest_checks import OutOfMemory

MARKER, FIXTURE = "gpu_memory_limit", "out_of_memory"
NO_GUARD = (
    "needs bsguard's guard, which is not loaded: run `pytest --bsguard-sim t4-16g`, "
    "or on a GPU `bsguard run -- pytest`"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("bsguard").addoption(
        "--bsguard-sim",
        metavar="CARD",
        help="run the session under bsguard on a simulated GPU, such as t4-16g, 24G or "
        "a100-40g:2; 'list' shows them all, and an empty value turns it off",
    )


def _enter_simulator(config: pytest.Config, options: Any) -> None:
    card = getattr(options, "bsguard_sim", None)
    if card and not (options.help or options.version):
        from ._pytest_simulator import enter

        enter(config, card)


# Outermost, so that it comes before output is captured and before any conftest imports PyTorch.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    _enter_simulator(early_config, early_config.known_args_namespace)
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    # A conftest's `pytest_plugins` loads us too late for the hook above.
    _enter_simulator(config, config.option)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARKER}(size): the test must fit in this much memory on each GPU, such as '2G'",
    )


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if card := config.getoption("bsguard_sim"):
        from ._pytest_simulator import summary

        terminalreporter.write_line(f"bsguard: {summary(card)}")


def _uses_fixture(item: pytest.Item) -> bool:
    """A suite may have a fixture or a parameter of its own by that name."""
    if FIXTURE not in getattr(item, "fixturenames", ()):
        return False
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).get(FIXTURE)
    return bool(definitions and getattr(definitions[-1].func, "__module__", None) == __name__)


def _needs_guard(item: pytest.Item) -> bool:
    return item.get_closest_marker(MARKER) is not None or _uses_fixture(item)


def pytest_collection_finish(session: pytest.Session) -> None:
    if any(map(_needs_guard, session.items)):
        from . import _pytest_checks, _pytorch, _shim

        if _shim.is_loaded():
            session.config.pluginmanager.register(_pytest_checks.CacheSweeper())
            if not _pytorch.has_started():  # or tensors and graphs would be frozen too
                session.config.pluginmanager.register(_pytest_checks.ImportFreezer())


# Before the test's fixtures, which with no GPU would fail where the test should be skipped.
@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if not _needs_guard(item):
        return
    from . import _pytest_checks, _shim

    if marker := item.get_closest_marker(MARKER):
        _pytest_checks.size_of(marker)
    if _shim.is_loaded():
        _pytest_checks.forget_earlier_tests()
    else:
        # pytest.skip() would be reported at this line, and not at the test's.
        item.add_marker(pytest.mark.skip(reason=f"{MARKER if marker else FIXTURE} {NO_GUARD}"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    __tracebackhide__ = True
    marker = item.get_closest_marker(MARKER)
    with contextlib.ExitStack() as stack:
        budget = None
        if marker:
            from . import _pytest_checks, _shim

            if not _shim.is_loaded():  # a fixture has added the marker
                pytest.skip(f"{MARKER} {NO_GUARD}")
            budget = stack.enter_context(_pytest_checks.Budget(item, marker))
        outcome = yield
    if outcome.excinfo:
        return
    if budget:
        complaint = budget.complaint()
    elif item.get_closest_marker(MARKER):
        complaint = f"{MARKER} was added while the test ran, which is too late to apply it"
    else:
        complaint = None
    if not complaint and _uses_fixture(item):
        complaint = item.funcargs[FIXTURE].complaint()  # type: ignore[attr-defined]
    if complaint:
        _fail(outcome, complaint)


def _fail(outcome: Any, complaint: str) -> None:
    """To raise in a wrapper would skip the wrappers around it, such as the one that captures."""
    failure = pytest.fail.Exception(complaint, pytrace=False)
    if hasattr(outcome, "force_exception"):
        outcome.force_exception(failure)
    else:  # before pluggy 1.1
        outcome._excinfo = (type(failure), failure, None)


@pytest.fixture
def out_of_memory() -> OutOfMemory:
    """`with out_of_memory(rules):` fails the requests for GPU memory that meet bsguard's fault
    rules, by default all of them. With `squeeze=True`, memory is short from the first of those on,
    so that a handler can recover. The test fails if no fault reaches the code in the block."""
    from . import _pytest_checks, _shim

    if not _shim.is_loaded():
        pytest.skip(f"{FIXTURE} {NO_GUARD}")
    return _pytest_checks.OutOfMemory()
