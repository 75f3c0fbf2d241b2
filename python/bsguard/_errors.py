"""The package's exceptions. Bad arguments raise ValueError or TypeError instead."""

from __future__ import annotations

from typing import Any


class Error(Exception):
    """The base of the others. It is no RuntimeError, which out-of-memory handlers catch."""


class NotGuardedError(Error):
    """The guard is not loaded into this process."""


class NoDeviceError(Error):
    """CUDA has not started, or has no such device."""


class FindError(Error):
    """A search gave no batch. The message is the command's."""

    def __init__(
        self,
        message: str,
        exit_code: int = 125,
        json: dict[str, Any] | None = None,
        output: str = "",
    ) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.json = json or {}
        self.output = output  # the command's stderr, if `quiet` kept it from the terminal


class NothingFitsError(FindError):
    """Even the smallest allowed size ran out of memory."""
