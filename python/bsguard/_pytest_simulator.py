"""--bsguard-sim. The guard has to be preloaded, so pytest starts again under `bsguard run`."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from . import _installation, _shim

# The card that we started again for. The guard would warn of an unknown BSGUARD_* variable.
_CARD_VARIABLE = "PYTEST_BSGUARD_SIM"
# What the simulator leaves in its folder for the command to read.
_REPORTS = ("notes", "guesses")


def enter(config: pytest.Config, card: str) -> None:
    """Returns only in a process that is on the simulator."""
    if _shim.is_loaded() and os.environ.get("BSSIM_DIR"):
        _give_worker_its_own_cards()
        return
    if _CARD_VARIABLE in os.environ:
        raise pytest.UsageError(
            "--bsguard-sim: pytest was started again under bsguard, but the guard or the simulator "
            f"did not reach it; `bsguard doctor -- {sys.executable}` may tell why"
        )
    if not _is_whole_program(config):
        raise pytest.UsageError(
            "--bsguard-sim has to start pytest again, and would repeat the program that called "
            f"pytest.main(); start that program with `bsguard run --sim {card} -- ...`"
        )
    try:
        # A test suite's reports, caches and mocked services must be as they are without us.
        as_it_is = ["--write-through=/", "--uploads"]
        run = [os.fspath(_installation.command()), "run", f"--sim={card}", *as_it_is, "--"]
        _check(run)
        _release_output(config)
        os.execve(run[0], run + _command_line(), {**os.environ, _CARD_VARIABLE: card})
    except OSError as error:
        raise pytest.UsageError(f"--bsguard-sim: {error}") from None


def summary(card: str) -> str:
    line = f"the GPU was simulated: {os.environ.get('BSSIM_NAME', card)}"
    if os.environ.get(_CARD_VARIABLE) != card:
        line += f", as chosen outside pytest; --bsguard-sim {card} was not applied"
    return line


def _folder() -> Path:
    return Path(os.environ.get("BSSIM_DIR", os.devnull))


def _is_whole_program(config: pytest.Config) -> bool:
    module = getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", None)
    is_pytest = module == "pytest.__main__" or Path(sys.argv[0]).name in ("pytest", "py.test")
    return is_pytest and list(config.invocation_params.args) == sys.argv[1:]


def _command_line() -> list[str]:
    """With the interpreter's own options, and any wrapper such as `coverage run -m pytest`."""
    words = getattr(sys, "orig_argv", None)  # from Python 3.10
    if not words:
        words = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[:-1]
    return [sys.executable, *words[1:]]


def _check(run: list[str]) -> None:
    """So that a bad card or setting ends pytest with its own code for a usage error."""
    trial = subprocess.run(
        [*run, "/bin/sh", "-c", ":"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if trial.returncode:
        cause = trial.stderr.strip().removeprefix("bsguard: ").removeprefix("--sim: ")
        raise pytest.UsageError(f"--bsguard-sim: {cause}")


def _release_output(config: pytest.Config) -> None:
    if capture := config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    sys.stdout.flush()
    sys.stderr.flush()


def _give_worker_its_own_cards() -> None:
    """Or a test's room would depend on what pytest-xdist's other workers happen to hold."""
    worker, shared = os.environ.get("PYTEST_XDIST_WORKER"), _folder()
    if not worker or shared.name == worker:
        return
    own = shared / worker
    own.mkdir(exist_ok=True)
    for name in _REPORTS:
        with contextlib.suppress(FileExistsError):
            (own / name).symlink_to(shared / name)
    os.environ["BSSIM_DIR"] = str(own)
