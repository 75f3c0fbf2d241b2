"""Holds what a program has written to, and removed from, a remote store, for all its processes."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from .imports import folder

REMOVED = "removed"
MARK = ".is-removed"


class Store:
    """A key is a path with no protocol, such as bucket/models/last.pt."""

    def __init__(self, protocol: str) -> None:
        self.protocol = protocol

    def place(self, key: str, side: str = "") -> Path:
        parts = [part.replace("..", "%2E.") if part == ".." else part for part in key.split("/")]
        return Path(folder(), side, self.protocol, *parts)

    def to_write(self, key: str) -> Path:
        path = self.place(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def holds(self, key: str) -> bool:
        return os.path.isfile(self.place(key))

    def hides(self, key: str) -> bool:
        """Whether the remote store's own is out of sight."""
        return os.path.exists(self.place(key, REMOVED) / MARK)

    def has_changed(self, key: str) -> bool:
        """At that key or below it."""
        return os.path.exists(self.place(key)) or os.path.exists(self.place(key, REMOVED))

    def remove(self, key: str) -> None:
        with contextlib.suppress(OSError):
            os.remove(self.place(key)) if self.holds(key) else os.rmdir(self.place(key))
        self.place(key, REMOVED).mkdir(parents=True, exist_ok=True)
        (self.place(key, REMOVED) / MARK).touch()
