"""Lets a search's trials share what Hugging Face's `Dataset.map` made without the GPU.

Once a kernel has been launched on the simulator, a trial's writes to the data sets' cache are
private, so each trial would tokenize the data again. What did use the GPU is made in each."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from . import trial

SHARED = os.path.join(trial.FOLDER, "tables")
MOST_BYTES = 16 << 30
# Of the disk's free space. The trials need the rest.
MOST_SHARE = 0.25
# Files are stamped by a coarser clock.
CLOCK_SLACK_NS = 10**9


def marker_of(path: str) -> Path:
    return Path(SHARED + path + ".whole")


def share(path: str, since_ns: int) -> None:
    """`path` names a table's file, or the shards that several processes made of it."""
    table = Path(path)
    files = list(table.parent.glob(f"{table.stem}*{table.suffix}"))
    if not files or any(file.stat().st_mtime_ns < since_ns for file in files):
        return  # it was in the user's cache
    size_bytes = sum(file.stat().st_size for file in files)
    held_bytes = sum(file.stat().st_size for file in Path(SHARED).rglob("*.arrow"))
    room_bytes = min(MOST_BYTES - held_bytes, MOST_SHARE * shutil.disk_usage(trial.FOLDER).free)
    if size_bytes > room_bytes:
        return
    marker_of(path).parent.mkdir(parents=True, exist_ok=True)
    for file in files:
        os.replace(shutil.copyfile(file, f"{SHARED}{file}.{os.getpid()}"), f"{SHARED}{file}")
    marker_of(path).touch()


def cover(module: Any) -> None:
    @trial.around(module.Dataset, "_get_cache_file_path")
    def cache_path(original: Any, table: Any, fingerprint: str) -> str:
        path: str = original(table, fingerprint).removeprefix(SHARED)
        return SHARED + path if marker_of(path).exists() else path

    @trial.around(module.Dataset, "map")
    def map_table(original: Any, table: Any, *args: Any, **kwargs: Any) -> Any:
        simulator = table.cache_files and sys.modules.get("_bsguard_sim.driver")
        launches, since_ns = simulator and simulator.signal.launches, time.time_ns()
        made = original(table, *args, **kwargs)
        # A fork cannot use its parent's GPU, but a new process can have its own.
        pools = sys.modules["multiprocess"]
        is_seen = not kwargs.get("num_proc") or pools.get_start_method(True) == "fork"
        if simulator and launches and launches == simulator.signal.launches and is_seen:
            path = table._get_cache_file_path(made._fingerprint)
            with contextlib.suppress(OSError):
                if not path.startswith(SHARED):
                    share(path, since_ns - CLOCK_SLACK_NS)
        return made
