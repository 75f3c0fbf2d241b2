"""Real third-party clients under the shim."""

import shutil

import pytest
from clients import run_client
from driver_api import *


@pytest.mark.parametrize("per_thread", ["0", "1"])
def test_cuda_bindings(gpu, per_thread):
    code = """
        from cuda.bindings import driver
        driver.cuInit(0)
        driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
        print(int(driver.cuMemAlloc(2 << 30)[0]), int(driver.cuMemAllocAsync(2 << 30, 0)[0]))
        print(int(driver.cuMemAlloc(256 << 20)[0]), *driver.cuMemGetInfo()[1:])
    """
    out = run_client(gpu, "cuda", code, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=per_thread)
    assert out == ["2", "2", "0", str(768 * MIB), str(GIB)]


def test_nvidia_ml_py(gpu):
    code = """
        import pynvml
        pynvml.nvmlInit()
        card = pynvml.nvmlDeviceGetHandleByIndex(0)
        for version in [None, pynvml.nvmlMemory_v2]:
            memory = pynvml.nvmlDeviceGetMemoryInfo(card, version)
            print(memory.total, memory.free, memory.used)
    """
    assert run_client(gpu, "pynvml", code) == [str(GIB), str(GIB), "0"] * 2


def test_nvitop(gpu):
    code = """
        import nvitop
        print(nvitop.Device(0).memory_total(), nvitop.Device(0).memory_used())
    """
    assert run_client(gpu, "nvitop", code) == [str(GIB), "0"]


@pytest.fixture
def driver_only(gpu, tmp_path):
    """Variables that hide the simulated runtime, so that the genuine one is loaded."""
    if not gpu.simulated:
        return {}
    (tmp_path / "driver").mkdir()
    shutil.copy(gpu.build / "sim/libcuda.so.1", tmp_path / "driver")
    return {"LD_LIBRARY_PATH": tmp_path / "driver"}


def need_libraries(gpu, path, driver_only):
    if (
        not path.exists()
        or "not found" in gpu.run("ldd", path, guarded=False, **driver_only).stdout
    ):
        pytest.skip(f"{path.name} needs a runtime that is not here (scripts/setup.sh clients)")


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_genuine_runtime_receives_our_hooks(gpu, driver_only, linking):
    program = gpu.program(f"hosts/{linking}_runtime")
    need_libraries(gpu, program, driver_only)
    stderr = gpu.run(program, BSGUARD_LOG_LEVEL="debug", **driver_only).stderr
    for hook in ["cuInit", "cuMemAlloc_v2", "cuMemFree_v2", "cuMemGetInfo_v2"]:
        assert f"cuGetProcAddress gave the hook for {hook}\n" in stderr
    # Only the hooked cuInit makes a process print its line at exit.
    assert f"bsguard: {linking}_runtime[" in stderr


def test_genuine_runtimes_loaded_privately_each_get_their_own_calls(gpu, driver_only):
    def program(cuda, paths):
        plugins = [ctypes.CDLL(path) for path in paths]
        for plugin in plugins:
            status = plugin.runtime_allocate(c_size_t(2 * GIB))
            # The failure is on record in the runtime that the plugin was linked to, and only there.
            assert status != 0 and plugin.runtime_last_error() == status
            print(status, flush=True)
        print(open("/proc/self/maps").read())

    paths = [gpu.program(f"hosts/plugin-libcudart.so.{major}") for major in ("11.0", 12, 13)]
    for path in paths:
        need_libraries(gpu, path, driver_only)
    for order in [paths, paths[::-1]]:
        result = gpu.call(
            program,
            list(map(str, order)),
            BSGUARD_LIMIT="1G",
            BSGUARD_LOG_LEVEL="debug",
            **driver_only,
        )
        # Each runtime looks its functions up when it is first called.
        assert result.stderr.count("gave the hook for cuMemAlloc_v2\n") == 3
        assert all(f"/libcudart.so.{major}" in result.stdout for major in (11, 12, 13))
