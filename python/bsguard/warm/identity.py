"""All that a fork cannot change. A parent serves only Pythons that share it."""

from __future__ import annotations

import os
import sys
from importlib.util import source_hash

# Python, the loader and the libraries' native code read these as they start, out of our sight.
READ_NATIVELY = tuple(
    """
    PYTHON LD_ LANG LC_ TZ MALLOC_ GLIBC_ OMP_ GOMP_ KMP_ MKL_ OPENBLAS_ GOTO_ NPY_ ARROW_ OPENCV_
    POLARS_ PYTORCH_ TORCH_ ATEN_ C10_ CAFFE2_ GLOG_ CUBLAS CUDNN_ NCCL_ TRITON_ TF_ XLA_ JAX_ HDF5_
    """.split()
)
FILES = ("limits", "cgroup", "uid_map")
STATUS_LINES = ("Uid", "Gid", "Groups", "Cpus_allowed", "Mems_allowed")


def read(name: str) -> str:
    with open(f"/proc/self/{name}", "rb") as file:
        return os.fsdecode(file.read())


def command() -> list[str] | None:
    """Python, its options and the script or module; None if it runs anything else."""
    words = read("cmdline").split("\0")[:-1]
    words = [sys.executable, *words[1 : len(words) - len(sys.argv) + 1]]
    is_script = sys.argv[0] == words[-1] and os.path.isfile(words[-1])
    return words if (is_script or sys.argv[0] == "-m") and not sys.flags.inspect else None


def name(words: list[str]) -> str:
    # In gVisor the user namespace has a new number at each look, so its map stands for it.
    namespaces = sorted(set(os.listdir("/proc/self/ns")) - {"user"})
    facts = [
        words,
        os.getcwd(),
        sys.path,
        sorted(item for item in os.environ.items() if item[0].startswith(READ_NATIVELY)),
        [line for line in read("status").split("\n") if line.startswith(STATUS_LINES)],
        [os.readlink(f"/proc/self/ns/{kind}") for kind in namespaces],
        [read(kind) for kind in FILES if os.path.exists(f"/proc/self/{kind}")],
        os.nice(0),
    ]
    return source_hash(ascii(facts).encode()).hex()
