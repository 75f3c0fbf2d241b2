"""The limit holds for every way of getting memory, and the program sees a smaller card."""

import pytest
from driver_api import *


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_allocator_is_refused_charged_and_refunded(gpu, allocator):
    def program(cuda, allocator):
        allocate = getattr(cuda.start(), allocator)
        assert allocate(2 * GIB)[0] == OUT_OF_MEMORY
        assert cuda.used() == 0
        status, free = allocate(640 * MIB)
        assert status == 0 and cuda.used() == 640 * MIB
        assert cuda.linear(386 * MIB)[0] == OUT_OF_MEMORY
        free()
        assert cuda.used() == 0
        assert allocate(GIB)[0] == 0

    gpu.call(program, allocator, BSGUARD_LIMIT="1G")


@pytest.mark.sim_only("reads the driver's own peak")
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_refused_request_never_reaches_the_driver(gpu, allocator):
    def program(cuda, allocator):
        assert getattr(cuda.start(), allocator)(2 * GIB)[0] == OUT_OF_MEMORY
        assert cuda.simulator("card_peak_bytes", 0) == 0

    gpu.call(program, allocator, BSGUARD_LIMIT="1G")


def test_small_requests_fill_the_last_page(gpu):
    def program(cuda):
        assert cuda.start().linear(GIB - 2 * MIB)[0] == 0
        granted = [cuda.linear(4 * KIB) for _ in range(512)]
        assert [status for status, _ in granted] == [0] * 512
        assert cuda.linear(4 * KIB)[0] == OUT_OF_MEMORY
        for _, free in granted[1:]:
            free()
        assert cuda.used() == GIB
        granted[0][1]()
        assert cuda.used() == GIB - 2 * MIB

    gpu.call(program, BSGUARD_LIMIT="1G")


def test_narrow_rows_are_charged_at_their_pitch(gpu):
    def program(cuda):
        pitch = c_size_t()
        cuda.start().get("cuMemAllocPitch_v2", byref(pitch), 16, 65536, 4)
        assert pitch.value > 16 and cuda.used() == pitch.value * 65536
        assert cuda.attempt("cuMemAllocPitch_v2", byref(pitch), 16, 1 << 22, 4)[0] == OUT_OF_MEMORY

    gpu.call(program, BSGUARD_LIMIT="1G")


@pytest.mark.parametrize("limit", ["1G", None])
def test_absurd_and_invalid_requests_get_errors_and_cost_nothing(gpu, limit):
    def program(cuda):
        free = cuda.start().info()[0]
        for size in [2**64 - 1, 2**63, 2**64 - 2 * MIB]:
            assert cuda.linear(size)[0] != 0 and cuda.ordered(size)[0] != 0
        assert cuda.attempt("cuMemAllocPitch_v2", byref(c_size_t()), 2**40, 2**40, 4)[0] != 0
        assert cuda.linear(0)[0] == 1 and cuda.cuMemAlloc_v2(None, MIB) == 1
        assert cuda.info()[0] == free

    gpu.call(program, BSGUARD_LIMIT=limit)


def test_a_free_of_an_unknown_pointer_is_the_drivers_to_answer(gpu):
    def program(cuda):
        address = cuda.start().get("cuMemAlloc_v2", 64 * MIB)
        cuda.get("cuMemAlloc_v2", 32 * MIB)
        print(cuda.cuMemFree_v2(0x12345000), cuda.cuMemFree_v2(0))
        print(cuda.cuMemFree_v2(address), cuda.cuMemFree_v2(address))
        assert cuda.info()[1] != GIB or cuda.used() == 32 * MIB

    assert gpu.call(program, BSGUARD_LIMIT="1G").stdout == gpu.call(program, guarded=False).stdout


def test_null_outputs_of_the_memory_query_get_the_drivers_answer(gpu):
    def program(cuda):
        size = byref(c_size_t())
        cuda.start()
        print([cuda.cuMemGetInfo_v2(*pair) for pair in [(None, size), (size, None), (None, None)]])
        print(cuda.cuDeviceTotalMem_v2(None, 0), cuda.cuDeviceTotalMem_v2(size, 99))

    assert gpu.call(program, BSGUARD_LIMIT="1G").stdout == gpu.call(program, guarded=False).stdout


def test_the_card_looks_as_small_as_the_limit(gpu):
    def program(cuda):
        cuda.start().linear(100 * MIB + 1)
        assert cuda.info() == (922 * MIB, GIB + MIB)
        assert cuda.get("cuDeviceTotalMem_v2", 0) == GIB + MIB
        assert Nvml().memory() == (GIB + MIB, 922 * MIB, 103 * MIB)
        assert Nvml().memory_v2() == (GIB + MIB, 0, 922 * MIB, 103 * MIB)

    gpu.call(program, BSGUARD_LIMIT="1025M")


@pytest.mark.sim_only("needs a card whose free memory stays still")
@pytest.mark.parametrize("limit", ["1T", None])
def test_the_card_never_looks_larger_than_it_is(gpu, limit):
    def program(cuda):
        cuda.start().linear(GIB)
        print(cuda.info(), cuda.get("cuDeviceTotalMem_v2", 0), Nvml().memory(), Nvml().memory_v2())

    assert gpu.call(program, BSGUARD_LIMIT=limit).stdout == gpu.call(program, guarded=False).stdout


@pytest.mark.sim_only("fills the card")
def test_free_memory_and_refusals_take_a_neighbour_into_account(gpu):
    def neighbour(cuda):
        cuda.start().linear(23 * GIB)
        print(flush=True)
        input()

    def program(cuda):
        assert cuda.start().info() == (GIB, 8 * GIB)
        assert cuda.linear(2 * GIB)[0] == OUT_OF_MEMORY
        assert cuda.linear(GIB)[0] == 0

    gpu.start(*gpu.script(neighbour), env=gpu.env(guarded=False)).stdout.readline()
    assert "the driver refused cuMemAlloc" in gpu.call(program, BSGUARD_LIMIT="8G").stderr


def test_managed_memory_can_be_ignored(gpu):
    def program(cuda):
        status, free = cuda.start().managed(128 * MIB)
        assert status == 0 and cuda.used() == 0
        free()
        assert cuda.used() == 0

    gpu.call(program, BSGUARD_LIMIT="64M", BSGUARD_MANAGED="ignore")


several_cards = pytest.mark.sim_only("needs several cards")


@several_cards
@pytest.mark.parametrize(
    "limit, totals",
    [("1G", [1, 1]), ("0=1G,1=2G", [1, 2]), ("1=2G", [24, 2]), ("1=2G,25%", [6, 2])],
)
def test_each_device_has_its_own_limit(gpu, limit, totals):
    def program(cuda, totals):
        for ordinal, total in enumerate(totals):
            assert cuda.start(ordinal).info() == (total * GIB, total * GIB)
            assert cuda.linear(total * GIB)[0] == 0
            assert cuda.linear(1)[0] == OUT_OF_MEMORY

    gpu.call(program, totals, BSGUARD_LIMIT=limit, BSSIM_COUNT=2)


@several_cards
@pytest.mark.parametrize("visible", ["1", "1,0", "{uuid}", "{uuid:.12},2"])
@pytest.mark.parametrize("limit", ["0=1G", "{uuid}=1G"])
def test_the_limit_holds_on_the_right_card_when_nvml_comes_first(gpu, visible, limit):
    def name(cuda):
        print(Nvml().uuid(1))

    def program(cuda):
        nvml = Nvml()
        assert [nvml.memory(i)[0] // GIB for i in range(3)] == [24, 1, 24]
        assert cuda.simulator("call_count", b"cuInit") == 0
        assert cuda.start().linear(2 * GIB)[0] == OUT_OF_MEMORY
        assert cuda.linear(256 * MIB)[0] == 0
        assert [nvml.memory(i)[2] // MIB for i in range(3)] == [0, 256, 0]

    uuid = gpu.call(name, BSSIM_COUNT=3).stdout.strip()
    visible, limit = visible.format(uuid=uuid), limit.format(uuid=uuid)
    gpu.call(program, BSSIM_COUNT=3, CUDA_VISIBLE_DEVICES=visible, BSGUARD_LIMIT=limit)


@several_cards
def test_a_stream_of_another_device_is_charged_to_that_device(gpu):
    def program(cuda):
        stream = cuda.start(1).stream
        cuda.start(0).get("cuMemAllocAsync", 64 * MIB, stream)
        assert (cuda.used(), cuda.start(1).used()) == (0, 64 * MIB)

    gpu.call(program, BSGUARD_LIMIT="1G", BSSIM_COUNT=2)


def test_nvml_in_another_process_shows_the_jobs_use(gpu):
    def holder(cuda):
        cuda.start().linear(300 * MIB)
        print(flush=True)
        input()

    def watcher(cuda):
        assert Nvml().memory() == (GIB, 724 * MIB, 300 * MIB)

    job = dict(BSGUARD_LIMIT="1G", BSGUARD_JOB="watched")
    gpu.start(*gpu.script(holder), env=gpu.env(**job)).stdout.readline()
    assert gpu.call(watcher, **job).stderr == ""


@pytest.mark.sim_only("adds latency to the driver and reads its peak")
def test_one_of_two_racing_processes_wins(gpu):
    def racer(cuda):
        cuda.start()
        while input():
            status, free = cuda.linear(600 * MIB)
            print(status, cuda.simulator("card_peak_bytes", 0) // MIB, flush=True)
            input()
            if status == 0:
                free()
            print(flush=True)

    def tell_both():
        for process in racers:
            print("go", file=process.stdin, flush=True)
        return sorted(process.stdout.readline().split() for process in racers)

    env = gpu.env(BSGUARD_LIMIT="1G", BSGUARD_JOB="race", BSSIM_LATENCY_US=100)
    racers = [gpu.start(*gpu.script(racer), env=env) for _ in range(2)]
    for _ in range(50):
        assert tell_both() == [["0", "600"], ["2", "600"]]
        tell_both()
