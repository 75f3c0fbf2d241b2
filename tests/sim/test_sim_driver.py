"""The simulated driver and NVML on their own, without the shim."""

import json
import re
import sys

import pytest
from driver_api import Nvml, c_uint64, ctypes
from harness import GIB, MIB

pytestmark = pytest.mark.sim_only("these test the simulator itself")

PRELUDE = """
import ctypes as c, json, os
cuda = c.CDLL("libcuda.so.1")
def hold(ordinal, size):
    context, address = c.c_void_p(), c.c_uint64()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(c.byref(context), ordinal) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(c.byref(address), c.c_size_t(size)) == 0
    return address
"""


def python(gpu, code, **env):
    """Runs `code`, and returns the process and the value that it left in `answer`."""
    script = PRELUDE + code + "\nprint(json.dumps(answer))"
    result = gpu.run(sys.executable, "-c", script, guarded=False, **env)
    assert result.returncode == 0, result.stderr
    return result, json.loads(result.stdout)


def notes(gpu):
    path = gpu.folder / "sim" / "notes"
    return path.read_text().splitlines() if path.exists() else []


@pytest.mark.parametrize(
    ("visible", "status", "cards"),
    [
        (None, 0, [0, 1, 2]),
        ("2,0", 0, [2, 0]),
        ("1,7,0", 0, [1]),
        ("0,-1,1", 0, [0]),
        ("GPU-52,GPU-501a7ed0-b59a-4d00-8000-000000000000,1", 0, [2, 0, 1]),
        ("GPU-5", 100, []),
        ("", 100, []),
        ("1,1", 101, []),
    ],
)
def test_visible_devices_are_filtered_and_ordered(gpu, visible, status, cards):
    code = """
status, count, uuid = cuda.cuInit(0), c.c_int(), c.create_string_buffer(16)
cuda.cuDeviceGetCount(c.byref(count))
answer = [status, [cuda.cuDeviceGetUuid_v2(uuid, i) or uuid.raw[15] for i in range(count.value)]]
"""
    assert python(gpu, code, BSSIM_COUNT=3, CUDA_VISIBLE_DEVICES=visible)[1] == [status, cards]


def test_a_function_that_is_not_modelled_is_named_once(gpu):
    result, answer = python(gpu, "answer = [cuda.cuTexRefCreate(None) for _ in range(3)]")
    assert answer == [801] * 3
    assert result.stderr.count("cuTexRefCreate") == 1
    assert notes(gpu) == ["unsupported cuTexRefCreate"]


def test_a_request_for_private_tables_is_explained(gpu):
    code = "answer = cuda.cuGetExportTable(c.byref(c.c_void_p()), bytes(16))"
    result, answer = python(gpu, code)
    assert answer == 801
    assert "-cudart shared" in result.stderr
    assert notes(gpu) == ["static-runtime"]


@pytest.mark.parametrize(("size", "setting", "value"), [(1, 0, 0), (1, 1, 1), (4, 1, 0)])
def test_only_one_byte_reads_can_be_flipped_and_are_noted(gpu, size, setting, value):
    code = f"""
data = c.create_string_buffer(b"xxxx")
assert cuda.cuMemcpyDtoH_v2(data, hold(0, 64), c.c_size_t({size})) == 0
answer = data.raw[0]
"""
    assert python(gpu, code, BSSIM_READ_BYTE=setting)[1] == value
    assert notes(gpu) == (["byte-read"] if size == 1 else [])


@pytest.mark.parametrize(
    "setting", [{"BSSIM_MEMORY": "8G"}, {"BSSIM_COUNT": 17}, {"BSSIM_DIR": "/no/such/folder"}]
)
def test_a_bad_setting_ends_the_program_by_name(gpu, setting):
    result = gpu.run(sys.executable, "-c", PRELUDE + "hold(0, 1)", guarded=False, **setting)
    assert result.returncode == 125
    assert next(iter(setting)) in result.stderr


def test_a_foreign_state_file_is_refused_and_left_alone(gpu):
    state = gpu.folder / "sim" / "cards"
    state.write_text("something else")
    result = gpu.run(sys.executable, "-c", PRELUDE + "hold(0, 1)", guarded=False)
    assert result.returncode == 125
    assert "not written by this version" in result.stderr
    assert state.read_text() == "something else"


@pytest.mark.parametrize("env", [{}, {"BSSIM_DIR": None}, {"BSSIM_NVML_PIDS": "foreign"}])
def test_nvml_keeps_its_own_order_and_shows_each_process(gpu, env):
    pytest.importorskip("pynvml", reason="needs scripts/setup.sh clients")
    code = """
import pynvml as n
n.nvmlInit()
hold(0, 64 << 20)
bus = c.create_string_buffer(32)
cuda.cuDeviceGetPCIBusId(bus, 32, 0)
card = n.nvmlDeviceGetHandleByPciBusId(bus.value)
processes = n.nvmlDeviceGetComputeRunningProcesses(card)
answer = {
    "index": n.nvmlDeviceGetIndex(n.nvmlDeviceGetHandleByUUID(n.nvmlDeviceGetUUID(card))),
    "used": [n.nvmlDeviceGetMemoryInfo(n.nvmlDeviceGetHandleByIndex(i)).used for i in (0, 1)],
    "free": n.nvmlDeviceGetMemoryInfo(card, n.nvmlMemory_v2).free,
    "processes": [[p.pid == os.getpid(), p.usedGpuMemory] for p in processes],
}
"""
    env = dict(env, BSSIM_COUNT=2, CUDA_VISIBLE_DEVICES=1, BSSIM_CONTEXT=100 * MIB)
    assert python(gpu, code, **env)[1] == {
        "index": 1,
        "used": [0, 164 * MIB],
        "free": 24 * GIB - 164 * MIB,
        "processes": [["BSSIM_NVML_PIDS" not in env, 164 * MIB]],
    }


def test_nvitop_draws_the_card(gpu):
    pytest.importorskip("nvitop", reason="needs scripts/setup.sh clients")
    result = gpu.run(sys.executable, "-m", "nvitop", "--once", guarded=False, BSSIM_NAME="Sample")
    assert result.returncode == 0, result.stderr
    assert "Sample" in result.stdout
    assert re.search(r"24576MiB|24\.00GiB", result.stdout)


@pytest.mark.sim_only("the check on a card asks this of the real one")
def test_a_forked_child_must_start_nvml_again(gpu):
    def program(_):
        import os

        nvml, count = Nvml().library, c_uint64()
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            assert nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) == 1  # Uninitialized
            assert nvml.nvmlInit_v2() == 0
        assert (nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)), count.value) == (0, 1)

    gpu.call(program, guarded=False)
