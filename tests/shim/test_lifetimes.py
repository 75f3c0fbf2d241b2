"""Memory stays charged exactly as long as the driver holds it."""

import pytest
from driver_api import *


@pytest.fixture
def call(gpu):
    return lambda *args, **env: gpu.call(*args, BSGUARD_LIMIT="1G", **env)


def test_mapped_memory_is_charged_until_it_is_unmapped(call):
    def program(cuda):
        base = cuda.start().get("cuMemAddressReserve", 2 * GIB, 0, 0, 0)
        for i in range(4):
            handle = cuda.create(256 * MIB)[1]
            cuda.ok("cuMemMap", base + i * 256 * MIB, 256 * MIB, 0, handle, 0)
            cuda.ok("cuMemRelease", handle)
        assert cuda.create(2 * MIB)[0] == OUT_OF_MEMORY
        retained = cuda.get("cuMemRetainAllocationHandle", base + 300 * MIB)
        cuda.ok("cuMemUnmap", base, GIB)
        assert cuda.used() == 256 * MIB
        cuda.ok("cuMemRelease", retained)
        assert cuda.used() == 0

    call(program)


def test_physical_memory_needs_no_context_and_the_hosts_is_free(call):
    def program(cuda):
        cuda.ok("cuInit", 0)
        assert cuda.create(2 * GIB)[0] == OUT_OF_MEMORY
        assert cuda.create(512 * MIB)[0] == 0
        assert cuda.create(600 * MIB, HOST_NUMA)[0] == 0
        cuda.start().get("cuMemAllocFromPoolAsync", 600 * MIB, cuda.make_pool(HOST_NUMA), 0)
        assert cuda.used() == 512 * MIB

    call(program)


def test_an_exported_descriptor_keeps_its_memory_charged(call):
    def program(cuda):
        import os

        handle = cuda.start().create(512 * MIB, handle_types=1)[1]
        descriptor = cuda.get("cuMemExportToShareableHandle", handle, 1, 0)
        cuda.ok("cuMemRelease", handle)
        assert cuda.linear(600 * MIB)[0] == OUT_OF_MEMORY
        imported = cuda.get("cuMemImportFromShareableHandle", descriptor, 1)
        os.close(descriptor)
        assert cuda.used() == 512 * MIB
        cuda.ok("cuMemRelease", imported)
        assert cuda.used() == 0

    call(program)


def test_shared_memory_is_charged_to_its_owner_only(call):
    def owner(cuda):
        import subprocess

        address = cuda.start().get("cuMemAlloc_v2", 256 * MIB)
        ipc = ctypes.create_string_buffer(64)
        cuda.ok("cuIpcGetMemHandle", ipc, address)
        handle = cuda.create(512 * MIB, handle_types=1)[1]
        descriptor = cuda.get("cuMemExportToShareableHandle", handle, 1, 0)
        guest = f"""if True:
            import sys; sys.path[:] = {sys.path!r}
            from driver_api import *
            class Ipc(ctypes.Structure):
                _fields_ = [("bytes", ctypes.c_ubyte * 64)]
            cuda = Cuda().start()
            address = cuda.get("cuIpcOpenMemHandle_v2", Ipc.from_buffer_copy({ipc.raw!r}), 1)
            handle = cuda.get("cuMemImportFromShareableHandle", {descriptor}, 1)
            assert cuda.used() == 768 * MIB
            cuda.ok("cuIpcCloseMemHandle", address)
            cuda.ok("cuMemRelease", handle)
            assert cuda.used() == 768 * MIB
        """
        subprocess.run([sys.executable, "-S", "-c", guest], pass_fds=[descriptor], check=True)

    call(owner, BSGUARD_JOB="sharing")


@pytest.mark.parametrize("ending", ["destroy", "reset", "old_reset", "release"])
def test_a_contexts_end_refunds_what_the_driver_frees_and_no_more(call, ending):
    def program(cuda, ending):
        cuda.ok("cuInit", 0)
        observer = cuda.get("cuCtxCreate_v2", 0, 0)
        cuda.linear(2 * MIB)
        if ending == "destroy":
            context = cuda.get("cuCtxCreate_v2", 0, 0)
            cuda.ordinal, cuda.stream = 0, 0
        else:
            cuda.start()
        for allocate in [cuda.linear, cuda.pitched, cuda.managed, cuda.array, cuda.mipmap]:
            assert allocate(160 * MIB)[0] == 0
        assert cuda.physical(64 * MIB)[0] == 0 and cuda.pooled(32 * MIB)[0] == 0
        if ending == "release":
            cuda.get("cuDevicePrimaryCtxRetain", 0)
            cuda.ok("cuDevicePrimaryCtxRelease_v2", 0)
        assert cuda.used() == 898 * MIB
        cuda.ok("cuCtxSynchronize")
        if ending == "destroy":
            cuda.ok("cuCtxDestroy_v2", context)
        else:
            names = {"reset": "Reset_v2", "old_reset": "Reset", "release": "Release_v2"}
            cuda.ok("cuDevicePrimaryCtx" + names[ending], 0)
        cuda.ok("cuCtxSetCurrent", observer)
        assert cuda.used() == 98 * MIB

    call(program, ending)


def test_a_pool_is_charged_for_idle_memory_and_reuses_it(call):
    def program(cuda):
        pool = cuda.start().get("cuDeviceGetDefaultMemPool", 0)
        cuda.ok("cuMemPoolSetAttribute", pool, 4, byref(c_uint64(2**64 - 1)))
        for _ in range(3):
            status, free = cuda.ordered(896 * MIB)
            assert status == 0
            free()
            assert cuda.used() == 896 * MIB
        cuda.ok("cuMemPoolTrimTo", pool, 0)
        assert cuda.used() == 0

    call(program)


def test_idle_pool_memory_gives_way_before_a_refusal(call):
    def program(cuda):
        pool = cuda.start().get("cuDeviceGetDefaultMemPool", 0)
        cuda.ok("cuMemPoolSetAttribute", pool, 4, byref(c_uint64(2**64 - 1)))
        cuda.ordered(896 * MIB)[1]()
        assert cuda.linear(GIB)[0] == 0

    call(program)


def test_a_pool_step_over_the_limit_lets_nothing_through(call):
    def program(cuda):
        assert cuda.start().linear(GIB - 6 * MIB)[0] == 0
        granted = [cuda.ordered(2 * MIB)[0] for _ in range(8)].count(0)
        assert granted <= 3
        cuda.ok("cuCtxSynchronize")
        assert cuda.linear((6 - 2 * granted) * MIB or 1)[0] == (0 if granted < 3 else 2)

    call(program)


def test_a_pool_pointer_can_go_to_the_plain_free(call):
    def program(cuda):
        cuda.ok("cuMemFree_v2", cuda.start().get("cuMemAllocAsync", 512 * MIB, cuda.stream))
        cuda.ok("cuCtxSynchronize")
        assert cuda.used() == 0

    call(program)


def test_a_destroyed_pool_is_charged_until_its_last_allocation_goes(call):
    def program(cuda):
        pool = cuda.start().make_pool()
        address = cuda.get("cuMemAllocFromPoolAsync", 512 * MIB, pool, cuda.stream)
        cuda.ok("cuMemPoolDestroy", pool)
        assert cuda.used() == 512 * MIB
        cuda.ok("cuMemFreeAsync", address, cuda.stream)
        cuda.ok("cuStreamSynchronize", cuda.stream)
        assert cuda.used() == 0

    call(program)


def test_plain_memory_freed_in_stream_order_is_refunded(call):
    def program(cuda):
        cuda.ok("cuMemFreeAsync", cuda.start().get("cuMemAlloc_v2", 512 * MIB), cuda.stream)
        cuda.ok("cuStreamSynchronize", cuda.stream)
        assert cuda.used() == 0

    call(program)


def test_a_graph_is_charged_once_from_its_first_launch_until_a_trim(call):
    def program(cuda):
        executable = cuda.get("cuGraphInstantiateWithFlags", cuda.start().capture(640 * MIB)[1], 0)
        assert cuda.used() == 0
        for _ in range(3):
            cuda.ok("cuGraphLaunch", executable, cuda.stream)
        cuda.ok("cuStreamSynchronize", cuda.stream)
        assert cuda.used() == 640 * MIB
        cuda.ok("cuDeviceGraphMemTrim", 0)
        assert cuda.linear(512 * MIB)[0] == 0
        assert cuda.cuGraphLaunch(executable, cuda.stream) == OUT_OF_MEMORY

    call(program)


def test_an_upload_at_instantiation_is_refused_too(call):
    def program(cuda):
        for size, status in [(2 * GIB, OUT_OF_MEMORY), (512 * MIB, 0)]:
            graph = cuda.start().capture(size)[1]
            options = (c_uint64 * 4)(2, cuda.stream)
            assert cuda.attempt("cuGraphInstantiateWithParams", graph, options)[0] == status
            assert options[0] == 2
        assert cuda.used() == 512 * MIB

    call(program)


def test_an_array_with_deferred_memory_is_charged_through_its_handle(call):
    def program(cuda):
        array = cuda.start().get("cuArray3DCreate_v2", byref(Shape(4096, 4096, 0, 0x20, 4, 0x80)))
        assert cuda.used() == 0
        tile_pool = Properties(1, 0, DEVICE, 0)
        ctypes.memset(ctypes.addressof(tile_pool) + 26, 1, 1)  # allocFlags.usage
        handle = cuda.get("cuMemCreate", 256 * MIB, byref(tile_pool), 0)
        mapping = (c_uint64 * 12)(0, array, 0, 0, 0, 0, 0, 1, handle, 0, 1)
        cuda.ok("cuMemMapArrayAsync", mapping, 1, cuda.stream)
        cuda.ok("cuStreamSynchronize", cuda.stream)
        cuda.ok("cuMemRelease", handle)
        assert cuda.used() == 256 * MIB
        cuda.ok("cuArrayDestroy", array)
        assert cuda.used() == 0

    call(program)


@pytest.mark.parametrize("overhead", ["0", "auto"])
def test_our_own_calls_leave_a_capture_valid(gpu, overhead):
    def program(cuda):
        other = cuda.start().get("cuStreamCreate", 1)
        cuda.ordered(64 * MIB)
        cuda.ok("cuStreamBeginCapture_v2", other, 0)
        cuda.get("cuMemAllocAsync", 32 * MIB, other)
        assert cuda.create(4 * GIB)[0] == OUT_OF_MEMORY  # rereads and trims the pools
        assert cuda.create(64 * MIB)[0] == 0
        cuda.info()
        cuda.ok("cuStreamEndCapture", other, byref(c_void_p()))

    gpu.call(program, BSGUARD_LIMIT="2G", BSGUARD_OVERHEAD=overhead)


@pytest.mark.sim_only("counts the driver's calls")
def test_we_never_synchronise(call):
    def program(cuda):
        cuda.start()
        for allocator in ALLOCATORS:
            for size in [64 * MIB, 2 * GIB]:
                getattr(cuda, allocator)(size)
        cuda.info()
        assert cuda.simulator("call_count", b"cuMemPoolGetAttribute") > 0
        for name in [b"cuCtxSynchronize", b"cuStreamSynchronize", b"cuEventSynchronize"]:
            assert cuda.simulator("call_count", name) == 0

    call(program, BSGUARD_OVERHEAD="auto")


def test_a_green_context_keeps_the_primary_and_its_memory_alive(call):
    def program(cuda):
        cuda.ok("cuInit", 0)
        observer = cuda.get("cuCtxCreate_v2", 0, 0)
        resource = ctypes.create_string_buffer(1024)
        cuda.ok("cuDeviceGetDevResource", 0, resource, 1)
        description = cuda.get("cuDevResourceGenerateDesc", resource, 1)
        green = cuda.get("cuGreenCtxCreate", description, 0, 1)
        cuda.start().linear(512 * MIB)
        cuda.ok("cuCtxSetCurrent", observer)
        cuda.ok("cuDevicePrimaryCtxRelease_v2", 0)
        assert cuda.used() == 512 * MIB
        cuda.ok("cuGreenCtxDestroy", green)
        assert cuda.used() == 0

    call(program)
