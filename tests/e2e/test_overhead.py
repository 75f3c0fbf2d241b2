"""Context and module memory is measured, charged, and labelled with its method."""

import shutil

import pytest
from driver_api import *

known_cost = pytest.mark.sim_only("needs a context of a known size")
CARD = dict(BSGUARD_LIMIT="2G", BSGUARD_OVERHEAD=None, BSSIM_CONTEXT=300 * MIB)


def fill(cuda, overhead):
    assert cuda.start().used() == overhead
    assert cuda.linear(2 * GIB - overhead + 1)[0] == OUT_OF_MEMORY
    assert cuda.linear(2 * GIB - overhead)[0] == 0


def test_a_configured_overhead_is_charged_once_for_each_device(gpu):
    def program(cuda):
        assert cuda.start().used() == 256 * MIB
        context = cuda.get("cuCtxCreate_v2", 0, 0)
        assert cuda.used() == 256 * MIB
        cuda.ok("cuCtxDestroy_v2", context)
        assert cuda.start().used() == 256 * MIB

    result = gpu.call(program, BSGUARD_LIMIT="2G", BSGUARD_OVERHEAD="256M")
    assert "overhead 256 MiB, configured" in result.stderr


def test_a_measured_overhead_comes_on_top_of_allocations(gpu):
    def program(cuda):
        overhead = cuda.start().used()
        assert 0 < overhead < 1536 * MIB
        assert cuda.linear(2 * GIB)[0] == OUT_OF_MEMORY

    assert "of it overhead" in gpu.call(program, **CARD).stderr


@known_cost
@pytest.mark.parametrize("pids, method", [(None, "nvml"), ("foreign", "free-difference")])
def test_the_method_is_the_best_that_can_be_trusted(gpu, pids, method):
    result = gpu.call(fill, 300 * MIB, BSSIM_NVML_PIDS=pids, **CARD)
    assert f"overhead 300 MiB, {method}" in result.stderr


@known_cost
def test_with_no_nvml_only_an_idle_card_can_be_measured(gpu, tmp_path):
    def neighbour(cuda):
        cuda.start().linear(8 * GIB)
        print(flush=True)
        input()

    (tmp_path / "driver").mkdir()
    shutil.copy(gpu.build / "sim/libcuda.so.1", tmp_path / "driver")
    result = gpu.call(fill, 300 * MIB, LD_LIBRARY_PATH=tmp_path / "driver", **CARD)
    assert "overhead 300 MiB, free-difference" in result.stderr
    gpu.start(*gpu.script(neighbour), env=gpu.env(guarded=False)).stdout.readline()
    result = gpu.call(fill, 512 * MIB, LD_LIBRARY_PATH=tmp_path / "driver", **CARD)
    assert "overhead 512 MiB, assumed" in result.stderr


@known_cost
@pytest.mark.parametrize("pids", [None, "foreign"])
def test_overhead_follows_contexts_and_stacks(gpu, pids):
    def program(cuda):
        cuda.start().linear(64 * MIB)
        context = cuda.get("cuCtxCreate_v2", 0, 0)
        assert cuda.used() == 664 * MIB
        cuda.ok("cuCtxDestroy_v2", context)
        cuda.ok("cuCtxSetCurrent", cuda.context)
        assert cuda.used() == 364 * MIB
        cuda.ok("cuCtxSetLimit", 0, 4096)
        assert cuda.used() == 364 * MIB + 3 * KIB * 108 * 2048  # more for each resident thread

    gpu.call(program, BSSIM_NVML_PIDS=pids, **CARD)


@known_cost
@pytest.mark.parametrize("pids", [None, "foreign"])
def test_a_module_is_charged_while_it_is_loaded(gpu, pids):
    def program(cuda):
        module = cuda.start().get("cuModuleLoadData", b".version 7.0\n.target sm_75\n")
        assert cuda.used() == 340 * MIB
        cuda.ok("cuModuleUnload", module)
        assert cuda.used() == 300 * MIB

    gpu.call(program, BSSIM_MODULE=40 * MIB, BSSIM_NVML_PIDS=pids, **CARD)
