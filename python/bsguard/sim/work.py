"""Writes down the GPU's work in a trial, from which the command predicts its speed."""

from __future__ import annotations

import atexit
import contextlib
import os
import struct
from typing import Any

from torch import Tensor
from torch.nn import Parameter

from . import driver, gate
from .describe import Kind, describer_of
from .operation import Arguments, Keywords, Operation

# As struct work, whose last 20 bytes are either its sizes or its name.
SIZED = struct.Struct("=BBHIIIIffIII")
NAMED = struct.Struct("=BBHIIII20s")
MOST_RECORDS, MOST_BEFORE_TRAINING = 1 << 19, 1 << 15
# Recording adds a third to an operation's time, so it ends as soon as it can.
ENOUGH_UPDATES, ENOUGH_ALIKE_UPDATES, LONGEST_PERIOD = 3, 4, 3
# A trial is killed with no warning, and loses what is in the buffer.
BUFFER_BYTES = 4096

_progress = gate.progress or (lambda: 0)


def weight_among(args: Arguments) -> int:
    """Products, convolutions, norms and casts take theirs second or third."""
    for value in args[1:3]:
        if isinstance(value, Tensor) and Parameter in (type(value), type(value._base)):
            return int(value.data_ptr() >> 8) % 0xFFFFFFFF + 1
    return 0


class Recorder:
    def __init__(self, folder: str, enough_passes: int) -> None:
        self.file = open(os.path.join(folder, str(os.getpid())), "wb", BUFFER_BYTES)  # noqa: SIM115
        self.room, self.progress, self.launches = MOST_RECORDS, 0, 0
        self.enough_passes, self.has_short_batches = enough_passes, False
        self.bytes, self.bytes_by_update = 0, [0]
        os.register_at_fork(before=self.flush)
        atexit.register(self.close)

    def flush(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            self.file.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.file.close()

    def awaits_training(self, progress: int) -> bool:
        """Enough of inference has been recorded, but the program may yet train."""
        is_waiting = not progress and self.room < MOST_RECORDS - MOST_BEFORE_TRAINING
        if is_waiting:
            gate.settings.recording = gate.RECORDS_TRAINING
        return is_waiting

    def resume(self, launches: int) -> None:
        """What the gate has let by meanwhile was not missed."""
        if gate.settings.recording == gate.RECORDS_TRAINING:
            gate.settings.recording, self.launches = gate.RECORDS_ALL, launches

    def add(
        self, operation: Operation, before: int | None, args: Arguments, kwargs: Keywords, out: Any
    ) -> None:
        """`before` is the driver's count of launches as it began, unless it is inside another."""
        now, progress, records = driver.signal.launches, _progress(), b""
        if self.awaits_training(progress):
            return
        self.resume(before or now)
        missed = max(before - self.launches, 0) if before else 0
        launches, self.launches = max(now - self.launches - missed, 0), now
        try:
            if operation.describer is None:
                operation.describer = describer_of(operation)
            weight = 0 if progress else weight_among(args)
            for kind, dtype, flags, *sizes in operation.describer(args, kwargs, out):
                records += SIZED.pack(
                    kind, dtype, flags, launches, missed, progress, weight, *sizes
                )
                launches = missed = 0
                self.bytes += sizes[1]
        except Exception:  # also for a type or a layout that is not known
            name = operation.name.encode()[:19]
            records = NAMED.pack(Kind.UNKNOWN, 0, 0, launches, missed, progress, 0, name)
        self.write(records, progress)

    def add_batch(self, role: int, flags: int, samples: int, most_samples: int) -> None:
        """A loader has given the program a batch."""
        now, progress = driver.signal.launches, _progress()
        if self.awaits_training(progress):
            return
        self.resume(now)
        missed, self.launches = max(now - self.launches, 0), now
        sizes = 0, 0, samples, most_samples, 0
        self.write(SIZED.pack(Kind.BATCH, role, flags, 0, missed, progress, 0, *sizes), progress)

    def end_at_graph(self) -> None:
        self.room = 0
        self.write(NAMED.pack(Kind.GRAPH, 0, 0, 0, 0, 0, 0, b""), -1)

    def has_enough(self, updates: int, passes: int) -> bool:
        """Updates that repeat each other, as with batches of one shape, say all that there is."""
        if updates >= len(self.bytes_by_update):
            self.bytes_by_update.append(self.bytes)
            self.bytes = 0
        later = self.bytes_by_update[2:]
        repeats = any(
            len(later) >= max(ENOUGH_ALIKE_UPDATES, 3 * period)
            and later[period:] == later[:-period]
            for period in range(1, LONGEST_PERIOD + 1)
        )
        if repeats and not self.has_short_batches:
            return True
        return passes >= self.enough_passes and not 0 < updates < ENOUGH_UPDATES

    def write(self, records: bytes, progress: int) -> None:
        self.room -= 1
        try:
            self.file.write(records)
            if progress != self.progress:
                self.progress = progress
                self.file.flush()
                if self.room > 0 and self.has_enough(*divmod(progress, 1 << 16)):
                    self.room = 0
        except (OSError, ValueError, RuntimeError):  # full, closed, or entered by a signal
            self.room = 0
        if self.room <= 0:
            Operation.recorder, gate.settings.recording = None, gate.RECORDS_NOTHING


def start() -> None:
    passes, _, folder = os.environ.get("BSSIM_WORK", "").partition(":")
    if passes.isdecimal() and folder:
        with contextlib.suppress(OSError):
            Operation.recorder = Recorder(folder, int(passes))
            gate.settings.recording = gate.RECORDS_ALL
