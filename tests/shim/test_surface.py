"""What the shim needs, what it exports, and that no allocator of the toolkit is overlooked."""

import fnmatch
import re
import shutil
import subprocess

import pytest
from harness import ROOT

LOOKS_LIKE_AN_ALLOCATOR = re.compile(
    "Alloc|Create|Load|Import|Open|Instantiate|Upload|Reserve|Retain|Map|Bind|SetLimit|Add\\w*Node"
)

EXEMPT = {
    "host memory": "cuMemAllocHost* cuMemHostAlloc",
    "address space only": "cuMemAddressReserve",
    "another owner's memory, charged to that owner": """cuIpcOpen* cuImportExternal*
        cuExternalMemoryGetMapped* cuMemPoolImport* cuGraphics*""",
    "binds memory that was charged at cuMemCreate": "cuMulticast*",
    "describes work; a graph's memory is charged at upload or launch": """cuGraphAdd*Node*
        cuGraphCreate cuGraphConditionalHandleCreate cuGraphRetainUserObject""",
    "a small handle; what it costs is measured as overhead": """cuEventCreate cuStreamCreate*
        cuGreenCtxStreamCreate cuLinkCreate* cuTex*Create cuSurfObjectCreate cuUserObject*""",
    "only reads or describes": """cu*GetParams cuMemGetAllocation* cuFuncIsLoaded
        cuModuleGetLoadingMode cuTensorMap*""",
}


def output(*argv):
    if not shutil.which(argv[0]):
        pytest.skip(f"{argv[0]} is not installed")
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def listed_hooks():
    hooks, _ = (ROOT / "src/shim/base/functions.h").read_text().split("#define DRIVER_CALLS")
    return set(re.findall(r"\bX\((\w+),", hooks))


def test_every_allocator_in_the_toolkit_is_hooked_or_exempt(build):
    header = (build / "tests/cuda.i").read_text()
    suspects = set(
        filter(LOOKS_LIKE_AN_ALLOCATOR.search, re.findall(r"CUresult\s+(cu\w+)\(", header))
    )
    patterns = " ".join(EXEMPT.values()).split()
    assert "cuMemAlloc_v2" in suspects
    overlooked = [
        name
        for name in sorted(suspects - listed_hooks())
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
    ]
    assert overlooked == []


def test_the_shim_needs_only_the_public_part_of_glibc(gpu):
    dynamic = output("readelf", "-W", "--dynamic", "--version-info", str(gpu.shim))
    needed = set(re.findall(r"Shared library: \[(.*)\]", dynamic))
    assert "libc.so.6" in needed and "GLIBC_PRIVATE" not in dynamic
    assert {n for n in needed if not n.startswith("ld-linux")} <= {
        "libc.so.6",
        "libdl.so.2",
        "libpthread.so.0",
    }


def test_the_shim_exports_only_its_lists(gpu):
    rows = [
        line.split() for line in output("nm", "-D", "--defined-only", str(gpu.shim)).splitlines()
    ]
    exported = {name for _, kind, name in rows if kind != "A"}
    api = re.findall(r"^BSGUARD_FUNCTION (\w+)\(", (ROOT / "include/bsguard.h").read_text(), re.M)
    runtime = {
        f"{n}@libcudart.so.{v}" for n in ["cudaMalloc", "cudaFree"] for v in ["11.0", 12, 13]
    }
    internal = {
        "dlsym",
        "bsguard_trial_launches",
        "bsguard_trial_mark_pass",
        "bsguard_trial_on_first_call",
    }
    internal |= {
        f"bsguard_trace_{name}" for name in ["is_on", "tensor", "phase", "begin_pass", "mark"]
    }
    assert exported == listed_hooks() | set(api) | runtime | internal
