"""The simulated runtime and libraries behave as NVIDIA documents; on a GPU, so do the genuine."""

import sys

import pytest


@pytest.mark.parametrize("program", ["runtime_checks", "runtime_checks_per_thread"])
@pytest.mark.parametrize("group", ["last_error", "launches", "properties", "reset", "products"])
def test_documented_behaviour(gpu, program, group):
    result = gpu.run(gpu.program(program), group, guarded=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.sim_only("a GPU has the function")
def test_a_function_not_modelled_fails_and_is_named_once(gpu):
    result = gpu.run(gpu.program("runtime_checks"), "not_modelled", guarded=False)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("cudaGetChannelDesc") == 1
    assert (gpu.folder / "sim" / "notes").read_text() == "unsupported cudaGetChannelDesc\n"


TWO_RUNTIMES = """
import ctypes, struct
# Where each generation's header puts major and multiProcessorCount.
for major, suffix, offsets in (12, "_v2", (360, 388)), (13, "", (360, 384)):
    runtime = ctypes.CDLL(f"libcudart.so.{major}")
    version, properties = ctypes.c_int(), ctypes.create_string_buffer(1032)
    assert runtime.cudaRuntimeGetVersion(ctypes.byref(version)) == 0
    assert getattr(runtime, "cudaGetDeviceProperties" + suffix)(properties, 0) == 0
    print(version.value // 1000, *(struct.unpack_from("i", properties, at)[0] for at in offsets))
"""


@pytest.mark.sim_only("a machine has one toolkit")
def test_both_generations_of_the_runtime_serve_one_process(gpu):
    result = gpu.run(sys.executable, "-c", TWO_RUNTIMES, guarded=False, BSSIM_CC=90, BSSIM_SMS=132)
    assert result.stdout == "12 9 132\n13 9 132\n", result.stderr


RANK = """
import ctypes, sys
class Id(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char * 128)]
nccl, runtime = ctypes.CDLL("libnccl.so.2"), ctypes.CDLL("libcudart.so.13")
rank, id, communicator, data = int(sys.argv[1]), Id(), ctypes.c_void_p(), ctypes.c_void_p()
if rank == 0:
    nccl.ncclGetUniqueId(ctypes.byref(id))
    print(id.bytes.decode(), flush=True)
else:
    id.bytes = sys.argv[2].encode()
assert nccl.ncclCommInitRank(ctypes.byref(communicator), 2, id, rank) == 0
value, four = ctypes.c_int(10 + rank), ctypes.c_size_t(4)
runtime.cudaMalloc(ctypes.byref(data), four)
runtime.cudaMemcpy(data, ctypes.byref(value), four, 1)
INT32, SUM = 2, 0
for _ in range(2 - rank):
    status = nccl.ncclAllReduce(data, data, ctypes.c_size_t(1), INT32, SUM, communicator, None)
    runtime.cudaMemcpy(ctypes.byref(value), data, four, 2)
    print(status, value.value)
"""


@pytest.mark.sim_only("the genuine NCCL waits for a lost rank")
def test_ranks_share_small_values_and_notice_a_rank_that_has_gone(gpu):
    first = gpu.start(sys.executable, "-c", RANK, 0, env=gpu.env(guarded=False))
    unique_id = first.stdout.readline().strip()
    second = gpu.run(sys.executable, "-c", RANK, 1, unique_id, guarded=False)
    assert second.stdout == "0 21\n", second.stderr
    remote_error = 6
    assert gpu.finish(first).stdout == f"0 21\n{remote_error} 21\n"
    assert not list((gpu.folder / "sim").glob("*nccl*"))
