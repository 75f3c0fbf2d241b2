"""Python's side of tests/programs/pacing, which takes the machine's speed out of tests."""

import ctypes
import os
import struct
import time

# With --timeout, a run that ends only when its program lets the time pass.
TIMEOUT_SECONDS = 120
TIMEOUT = ["--timeout", TIMEOUT_SECONDS]


def library():
    """For a program. Finder names the file."""
    return ctypes.CDLL(os.environ["TEST_PACING"])


def step():
    if "TEST_PACING" in os.environ:
        library().pacing_step()


def spend(seconds):
    library().pacing_spend(seconds)


def hang():
    library().pacing_hang()


def await_wakes(task, count):
    """Until the thread with that folder in /proc has gone to sleep so many times more."""

    def sleeps():
        with open(f"{task}/status") as status:
            return int(status.read().partition("\nvoluntary_ctxt_switches:")[2].split()[0])

    enough = sleeps() + count
    while sleeps() < enough:
        time.sleep(0.01)


class Clock:
    """The command's clock. A program moves it with spend() or hang()."""

    def __init__(self, gpu):
        self.path = gpu.ledgers / "clock"  # in /dev/shm, where writes are never private
        self._library = gpu.program("pacing.so")

    def env(self):
        """The variables for one command."""
        self.path.write_bytes(bytes(32))
        return {"TEST_CLOCK": self.path, "LD_PRELOAD": self._library}

    def jump(self, seconds):
        """While the command is stopped."""
        with open(self.path, "r+b") as file:
            file.write(struct.pack("QQ", *[seconds * 10**9] * 2))
