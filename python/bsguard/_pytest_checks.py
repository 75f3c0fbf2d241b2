"""What the marker and the fixture do to a test, and how they tell that it proved nothing."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Iterator

import pytest

from . import _pytorch, _shim
from ._blocks import Injection, Limit
from ._sizes import parse_size, size_text
from ._usage import every_usage, reset_peaks


def forget_earlier_tests() -> None:
    # pytest keeps the last failure for a debugger, and with it the tensors of all its frames.
    for name in ("last_type", "last_value", "last_traceback", "last_exc"):
        vars(sys).pop(name, None)
    _pytorch.collect_garbage()
    _pytorch.drop_workspaces()
    _pytorch.empty_cache()


class CacheSweeper:
    """A shared fixture's tensor, if cut from an earlier test's cached block, would pin all of it.
    Any test may be the one that sets such a fixture up."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        _pytorch.empty_cache()


class ImportFreezer:
    """Keeps what was imported out of the collections that each guarded test needs. Going through
    PyTorch's own objects would take many times as long as a small test does."""

    def __init__(self) -> None:
        gc.collect()
        gc.freeze()

    def pytest_sessionfinish(self) -> None:
        gc.unfreeze()


def size_of(marker: pytest.Mark) -> int:
    """Fails the test if the marker is bad."""
    sizes = [*marker.args, *marker.kwargs.values()]
    complaint = f"give one size, as in {marker.name}('2G')"
    if len(sizes) == 1 and set(marker.kwargs) <= {"size"}:
        try:
            return parse_size(sizes[0])
        except (TypeError, ValueError) as error:
            complaint = str(error)
    pytest.fail(f"{marker.name}: {complaint}", pytrace=False)


def _has_asked(since: _shim.Counts, torch_since: _pytorch.Counts) -> bool:
    return _shim.counts() != since or _pytorch.counts().tensors > torch_since.tensors


class Budget:
    """The limit of one marked test, while its function runs."""

    def __init__(self, item: pytest.Item, marker: pytest.Mark) -> None:
        self._item = item
        self._limit_bytes = size_of(marker)
        self._name = f"{marker.name}({size_text(self._limit_bytes)})"
        self._limit = Limit(f"{self._limit_bytes}B")

    def __enter__(self) -> Budget:
        self._limit.__enter__()
        reset_peaks()
        self._before = every_usage()
        self._counts, self._torch_counts = _shim.counts(), _pytorch.counts()
        return self

    def __exit__(self, *exception: object) -> None:
        self._after = every_usage()
        self._limit.__exit__(None, None, None)
        self._item.add_report_section("call", "bsguard", "\n".join(self._describe()))

    def _describe(self) -> Iterator[str]:
        for ordinal, after in enumerate(self._after):
            if not after.peak_footprint_bytes:
                continue
            held_bytes = self._before[ordinal].footprint_bytes if self._before else 0
            yield (
                f"{self._name}: device {ordinal} peaked at "
                f"{size_text(after.peak_footprint_bytes)}; {size_text(held_bytes)} was held at the "
                "start, by the context, fixtures and whatever earlier tests left"
            )
            if after.limit_bytes and after.limit_bytes < self._limit_bytes:
                yield f"another limit on device {ordinal} is lower: {size_text(after.limit_bytes)}"
        if _shim.counts().driver_refusals > self._counts.driver_refusals:
            yield "the card itself ran out of memory, below the marker's limit"

    def complaint(self) -> str | None:
        """Why the test must fail although its function has passed."""
        for ordinal, after in enumerate(self._after):
            if after.peak_footprint_bytes > self._limit_bytes:
                return (
                    f"{self._name}: device {ordinal} held {size_text(after.peak_footprint_bytes)}. "
                    "The context, loaded kernels and what was held before the test count too, "
                    "although they cannot be refused."
                )
        if not _has_asked(self._counts, self._torch_counts):
            return (
                f"{self._name}: the test asked for no GPU memory, so it showed nothing. Did it run "
                "on the CPU, in a fixture or in another process?"
            )
        return None


def _never_fired(injection: Injection) -> str:
    return (
        f"no request met '{injection.rules}', so the test showed nothing. A tensor that fits in a "
        "block that PyTorch already holds makes no request, and with expandable_segments it asks "
        "for 20 MiB at a time."
    )


class OutOfMemory:
    """The fixture's value."""

    def __init__(self) -> None:
        self._injections: list[Injection] = []

    @contextlib.contextmanager
    def __call__(self, rules: str = "from=1", *, squeeze: bool = False) -> Iterator[Injection]:
        __tracebackhide__ = True
        before = _pytorch.counts()
        with Injection(rules, squeeze=squeeze) as injection:
            self._injections.append(injection)
            yield injection
        if not injection.faults:
            pytest.fail(_never_fired(injection))
        after = _pytorch.counts()
        if after.errors == before.errors and after.retries - before.retries >= injection.faults:
            pytest.fail(
                f"PyTorch absorbed every fault of '{rules}' by asking again, so no handler ran. "
                "Use squeeze=True, from= or then=all; or bsguard.inject(), if that is what you are "
                "testing."
            )

    def complaint(self) -> str | None:
        """Why the test must fail although its function has passed."""
        if not self._injections:
            return "out_of_memory injected nothing: it acts only inside `with out_of_memory():`"
        # A block that was left by an exception, which the test then caught, is yet to be checked.
        return next((_never_fired(one) for one in self._injections if not one.faults), None)
