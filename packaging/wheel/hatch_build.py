"""Puts the native parts into the wheel: those that `make wheel` has built, or else new ones."""

from __future__ import annotations

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT_TREE = os.environ.get("BSGUARD_WHEEL_TREE")
SOURCES = ("include", "mk", "python", "scripts", "src")

# Each header, with the packages that hold it on Debian and on Fedora.
HEADERS = {
    "jansson.h": ("libjansson-dev", "jansson-devel"),
    "elfutils/libdwfl.h": ("libdw-dev", "elfutils-devel"),
    "pcre2.h": ("libpcre2-dev", "pcre2-devel"),
}


def has_header(compiler: list[str], header: str) -> bool:
    flags = shlex.split(f"{os.environ.get('CPPFLAGS', '')} {os.environ.get('CFLAGS', '')}")
    argv = [*compiler, *flags, "-E", "-DPCRE2_CODE_UNIT_WIDTH=8", "-include", header, "-xc", "-"]
    return subprocess.run(argv, input=b"", capture_output=True).returncode == 0


def check_machine() -> None:
    if sys.platform != "linux" or platform.libc_ver()[0] != "glibc":
        sys.exit("bsguard runs only on Linux with glibc")
    compiler = shlex.split(os.environ.get("CC") or "cc")
    missing = {
        tool: ("build-essential", "gcc make")
        for tool in (compiler[0], "make")
        if not shutil.which(tool)
    }
    missing = missing or {h: names for h, names in HEADERS.items() if not has_header(compiler, h)}
    if missing:
        debian, fedora = (" ".join(sorted(set(names))) for names in zip(*missing.values()))
        sys.exit(
            f"bsguard cannot be built without {', '.join(missing)}.\n"
            f"On Debian or Ubuntu: apt install {debian}\nOn Fedora: dnf install {fedora}"
        )


def find_toolkit(root: str) -> list[str] | None:
    """The root, library folder and major version of a toolkit whose path make can hold."""
    script = ["sh", "scripts/find-cuda.sh"]
    found = subprocess.run(script, cwd=root, capture_output=True, text=True).stdout.split()
    if len(found) != 3:
        return None
    return [os.path.join(root, found[0]), os.path.join(root, found[1]), found[2]]


def link_cuda_wheels(work: Path) -> list[str]:
    """The same for NVIDIA's wheels, which share one folder."""
    try:
        folder = Path(str(metadata.distribution("nvidia-cublas").locate_file("nvidia/cu13")))
    except metadata.PackageNotFoundError:
        folder = Path(os.devnull)
    needed = ("include/cuda.h", "include/crt", "lib/libcudart.so.13", "lib/libcublas.so.13")
    if not all((folder / name).exists() for name in needed):
        sys.exit(
            "bsguard's simulator needs a CUDA 12 or 13 toolkit: set CUDA_HOME, or install the "
            "cuda-requires of pyproject.toml, as pip does unless build isolation is off"
        )
    (work / "cuda").symlink_to(folder)
    return ["cuda", "cuda/lib", "13"]


def build_tree(root: str, work: Path) -> Path:
    """Builds in a copy, so that make meets only relative paths and the checkout stays as it is."""
    check_machine()
    for name in SOURCES:
        shutil.copytree(Path(root, name), work / name)
    shutil.copy(Path(root, "Makefile"), work)
    toolkit = " ".join(find_toolkit(root) or link_cuda_wheels(work))
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    make = ["make", "-s", jobs, "BUILD=build", f"CUDA_FOUND={toolkit}", "wheel-tree"]
    if subprocess.run(make, cwd=work).returncode:
        sys.exit("bsguard did not compile; the messages above say why")
    return work / "build/tree"


# The base's type parameters differ between releases of hatchling.
class NativeParts(BuildHookInterface):  # type: ignore[type-arg]
    def dependencies(self) -> list[str]:
        if BUILT_TREE:
            return []
        check_machine()  # before a large download, not after it
        return [] if find_toolkit(self.root) else list(self.config["cuda-requires"])

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("bsguard has no editable install: run make, and set PYTHONPATH=build/python")
        self.work = tempfile.TemporaryDirectory(prefix="bsguard-wheel-")
        tree = Path(BUILT_TREE) if BUILT_TREE else build_tree(self.root, Path(self.work.name))
        build_data["shared_data"] = {str(part.resolve()): part.name for part in tree.iterdir()}
        build_data["pure_python"] = False
        # This tag promises nothing about other machines. Only auditwheel gives a wider one.
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.work.cleanup()
