"""Reads the rings of libbsguard-torch.so, as src/common/torch_ring.h lays them out."""

from ctypes import Structure, c_uint32, c_uint64
from pathlib import Path

SEES_TENSORS, SEES_OOMS, SEES_PASSES, SEES_STEPS, SEES_ALL = 1, 2, 4, 8, 15
TICK, PASS, UPDATE = range(3)
FAKE_COUNTS = (1, 1, 1, 1)  # for one call of train() in tests/programs/torch/fake.cpp


def fields(kind, names):
    return [(name, kind) for name in names.split()]


class Span(Structure):
    _fields_ = [
        *fields(c_uint64, "number"),
        *fields(c_uint32, "end device"),
        *fields(c_uint64, "floor_bytes peak_bytes reserved_bytes largest_bytes"),
    ]


class Ring(Structure):
    _fields_ = [
        *fields(c_uint32, "version pid sees"),
        *fields(c_uint64, "tensors backward_passes optimizer_steps updates ooms"),
        *fields(c_uint64, "first_oom_bytes last_oom_bytes last_oom_pass last_oom_launch"),
        *fields(c_uint64, "wanted_bytes"),
        *fields(c_uint64 * 32, "live_peak_bytes reserved_peak_bytes"),
        *fields(c_uint64, "span_count"),
        *fields(Span * 4096, "spans"),
    ]

    def counts(self):
        return self.backward_passes, self.optimizer_steps, self.updates, self.ooms


def read_rings(folder):
    return [Ring.from_buffer_copy(path.read_bytes()) for path in Path(folder).glob("torch-*")]
