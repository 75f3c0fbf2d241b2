"""Machines whose GPU shares the host's memory, where CUDA counts the page cache as used."""

import json

import pytest
from driver_api import *
from finding import Finder, only
from members import TEAM, Member, set_quota, with_mount

pytestmark = pytest.mark.sim_only("needs a machine with unified memory")

UNIFIED = {"BSSIM_UNIFIED": 1, "BSSIM_MEMORY": 16 * GIB}


@pytest.fixture
def cached(gpu):
    """Put before a command: of the host's 16 GiB, 1 is free and 11 more are page cache."""
    sizes = {"MemTotal": 16, "MemFree": 1, "MemAvailable": 12}
    path = gpu.folder / "meminfo"
    path.write_text("".join(f"{name}: {gib << 20} kB\n" for name, gib in sizes.items()))
    return with_mount(f"--bind {path} /proc/meminfo")


@pytest.mark.parametrize(
    "settings, shown",
    [
        ({}, (1024, 16384)),
        ({"BSGUARD_LIMIT": "8G"}, (8192, 8192)),
        ({"BSGUARD_LIMIT": "14G"}, (12288, 14336)),
    ],
)
def test_under_a_limit_the_page_cache_counts_as_free(gpu, cached, settings, shown):
    assert Member(gpu, *cached, **UNIFIED, **settings).shown() == shown


def test_the_commands_count_the_page_cache(gpu, cached):
    def document(*args, **env):
        command = [*cached, gpu.build / "bsguard", args[0], "--json", "-", *args[1:]]
        result = gpu.run(*command, guarded=False, TMPDIR=gpu.folder, **UNIFIED, **env)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    search = ["find", *only(1), *Finder(gpu).trainee()]
    assert document("doctor")["devices"][0]["free_bytes"] == 12 * GIB
    assert document(*search)["limit_bytes"] == 12 * GIB
    set_quota(gpu, "8G")
    assert Member(gpu, **UNIFIED, **TEAM).alloc(2048) == 0
    assert document(*search, **TEAM)["limit_bytes"] == 6 * GIB


@pytest.mark.parametrize(
    "pids, method", [(None, "nvml"), ("foreign", "free-difference"), ("none", "assumed")]
)
def test_overhead_is_measured_without_nvmls_memory_call(gpu, pids, method):
    def program(cuda):
        cuda.start()
        nvml = Nvml()
        assert nvml.library.nvmlDeviceGetMemoryInfo(nvml.card(0), (c_uint64 * 3)()) == 3

    card = dict(BSGUARD_OVERHEAD=None, BSSIM_CONTEXT=300 * MIB, BSSIM_NVML_PIDS=pids, **UNIFIED)
    mib = 512 if method == "assumed" else 300
    assert f"overhead {mib} MiB, {method}" in gpu.call(program, BSGUARD_LIMIT="2G", **card).stderr
