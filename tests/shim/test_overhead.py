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
@pytest.mark.parametrize(
    "pids, method",
    [(None, "nvml"), *[(pids, "free-difference") for pids in ("foreign", "shared", "none")]],
)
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
@pytest.mark.parametrize("pids", [None, "foreign", "shared", "none"])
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
@pytest.mark.parametrize("pids", [None, "foreign", "shared", "none"])
def test_a_module_is_charged_while_it_is_loaded(gpu, pids):
    def program(cuda):
        module = cuda.start().get("cuModuleLoadData", b".version 7.0\n.target sm_75\n")
        assert cuda.used() == 340 * MIB
        cuda.ok("cuModuleUnload", module)
        assert cuda.used() == 300 * MIB

    gpu.call(program, BSSIM_MODULE=40 * MIB, BSSIM_NVML_PIDS=pids, **CARD)


def neighbour_that_allocates_on_cue(cuda):
    cuda.start()
    print(flush=True)
    input()
    cuda.linear(1024 * MIB)
    print(flush=True)
    input()


def measured_beside_a_neighbour(cuda, call):
    """Tells the neighbour to act in the middle of `call`, and prints what it is charged."""

    def work():
        one = Cuda()
        one.stall(call, after_effect=True)
        one.start().get("cuModuleLoadData", EMPTY_KERNEL)
        usage = (c_uint64 * 5)()
        assert ctypes.CDLL(None).bsguard_get_usage(0, usage) == 0
        return usage[2] // MIB

    charged = in_thread(work)
    await_stall(cuda)
    print(flush=True)
    input()
    cuda.simulator("resume")
    print(charged.result(30))


def cue(process):
    process.stdin.write("\n")
    process.stdin.flush()
    return process.stdout.readline()


ROOMY = {**CARD, "BSGUARD_LIMIT": "8G", "BSGUARD_JOB": "j", "BSSIM_MODULE": 40 * MIB}


@known_cost
@pytest.mark.parametrize("is_member", [True, False])
@pytest.mark.parametrize("call", ["cuDevicePrimaryCtxRetain", "cuModuleLoadData"])
@pytest.mark.parametrize(
    "pids, mib", [(None, 340), ("foreign", 340), ("shared", 512), ("none", 512)]
)
def test_what_a_neighbour_allocates_meanwhile_is_not_charged(gpu, is_member, call, pids, mib):
    card = {**ROOMY, "BSSIM_NVML_PIDS": pids}
    other = gpu.start(*gpu.script(neighbour_that_allocates_on_cue), env=gpu.env(is_member, **card))
    other.stdout.readline()
    process = gpu.start(*gpu.script(measured_beside_a_neighbour, call), env=gpu.env(**card))
    assert process.stdout.readline() and cue(other)
    assert int(cue(process)) == mib
    assert ("assumed" in gpu.finish(process).stderr) == (mib == 512)


@known_cost
@pytest.mark.parametrize("call", ["cuDevicePrimaryCtxRetain", "cuModuleLoadData"])
@pytest.mark.parametrize(
    "pids, is_member, in_context, in_load",
    [
        ("foreign", True, 340, 340),
        ("foreign", False, 340, 340),
        ("shared", True, 512, 300),
        ("none", True, 512, 300),
    ],
)
def test_a_context_that_a_neighbour_makes_meanwhile_is_not_charged(
    gpu, call, pids, is_member, in_context, in_load
):
    card = {**ROOMY, "BSSIM_NVML_PIDS": pids}
    process = gpu.start(*gpu.script(measured_beside_a_neighbour, call), env=gpu.env(**card))
    process.stdout.readline()
    other = gpu.start(*gpu.script(neighbour_that_allocates_on_cue), env=gpu.env(is_member, **card))
    assert other.stdout.readline()
    assert int(cue(process)) == (in_load if call == "cuModuleLoadData" else in_context)


@known_cost
@pytest.mark.parametrize("pids", ["foreign", "shared", "none"])
def test_members_that_start_together_are_not_charged_for_each_other(gpu, pids):
    card = {**ROOMY, "BSSIM_NVML_PIDS": pids, "BSSIM_CONTEXT": 500 * MIB, "BSSIM_MODULE": 0}
    program = gpu.script(measured_beside_a_neighbour, "cuDevicePrimaryCtxRetain")
    members = [gpu.start(*program, env=gpu.env(**card)) for _ in range(3)]
    assert all(member.stdout.readline() for member in members)  # each is inside the call
    assert all(500 <= int(cue(member)) <= 512 for member in members)


@known_cost
@pytest.mark.parametrize("pids", [None, "foreign"])
def test_overhead_is_still_measured_after_an_import(gpu, pids):
    def rank(cuda, fd, sees_lazy_loads):
        import time

        cuda.start()
        imports = [cuda.get("cuMemImportFromShareableHandle", fd, 1) for _ in range(3)]
        cuda.get("cuModuleLoadData", EMPTY_KERNEL)
        assert cuda.used() == 340 * MIB
        cuda.ok("cuMemRelease", imports.pop())
        library = cuda.get("cuLibraryLoadData", EMPTY_KERNEL, 0, 0, 0, 0, 0, 0)
        cuda.launch(cuda.get("cuLibraryGetKernel", library, b"k"))
        time.sleep(0.25)  # between two readings
        assert cuda.used() == (380 if sees_lazy_loads else 340) * MIB

    def peer(cuda, argv, shim):
        import os
        import subprocess

        fd = cuda.start().export(cuda.create(64 * MIB, handle_types=1)[1])
        os.dup2(fd, 50)
        subprocess.run(argv, pass_fds=[50], env={**os.environ, "LD_PRELOAD": shim}, check=True)

    card = {**ROOMY, "BSSIM_NVML_PIDS": pids}
    gpu.call(peer, gpu.script(rank, 50, not pids), str(gpu.shim), guarded=False, **card)
