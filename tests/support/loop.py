"""The parts of a training program, for functions that `Finder.script` runs at each batch."""

import itertools
import sys
import time

import pacing
from driver_api import MIB, Cuda

KERNELS = 12


class Loop:
    """Sizes are in MiB. As in tests/programs/trainee.c, a model takes 8 and a sample 2."""

    def __init__(self, batch):
        self.batch = batch
        self.cuda = Cuda()
        self._kernels = []

    def start(self, ordinal=0, model=8):
        self.cuda.start(ordinal)
        self._kernels = []
        return model and self.need(model)

    def attempt(self, size):
        """A function that frees it, or None if it was refused."""
        status, free = self.cuda.linear(int(size * MIB))
        return None if status else free

    def need(self, size):
        return self.attempt(size) or sys.exit("allocation failed")

    def work(self):
        self._kernels = self._kernels or [self.cuda.kernel() for _ in range(KERNELS)]
        for kernel in self._kernels:
            self.cuda.launch(kernel)
        time.sleep(0.001)
        pacing.step()

    def step(self, size=None):
        free = self.need(size or 2 * self.batch)
        self.work()
        free()

    def train(self, steps=None, line=None):
        for step in itertools.islice(itertools.count(1), steps):
            self.step()
            if line:
                print(line.format(step), end="", flush=True)
