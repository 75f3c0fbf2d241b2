"""A driver call that blocks holds up no other thread, and one that never returns leaves nothing."""

import signal
from pathlib import Path

import pytest
from driver_api import *
from harness import wait_until

pytestmark = pytest.mark.sim_only("needs calls that block on demand")

TWO_CARDS = dict(BSSIM_COUNT=2, BSGUARD_LIMIT="1G")


def test_graph_launches_that_wait_for_each_other_both_finish(gpu):
    def program(cuda):
        def launch(rank, executable):
            rank.ok("cuCtxSetCurrent", rank.context)
            rank.ok("cuGraphLaunch", executable, rank.stream)
            return rank.used()

        ranks = []
        for ordinal in (0, 1):
            rank = Cuda().start(ordinal)
            graph = rank.capture(64 * MIB)[1]
            ranks.append((rank, rank.get("cuGraphInstantiateWithFlags", graph, 0)))
        launches = [in_thread(launch, *rank) for rank in ranks]
        assert [launched.result(30) for launched in launches] == [64 * MIB] * 2

    gpu.call(program, BSSIM_GRAPH_PEERS=2, **TWO_CARDS)


def test_a_size_read_before_a_launch_does_not_undo_the_launchs_charge(gpu):
    """A trim falls between a graph's upload and its launch, which maps the same memory again."""

    def program(cuda):
        def launch(ordinal, stall):
            one = Cuda().start(ordinal)
            executable = one.get("cuGraphInstantiateWithFlags", one.capture(64 * MIB)[1], 0)
            if stall:
                one.stall("cuGraphLaunch")
            one.ok("cuGraphLaunch", executable, one.stream)

        def trim():
            one = Cuda().start()
            one.stall("cuDeviceGetGraphMemAttribute", True)
            one.ok("cuDeviceGraphMemTrim", 0)

        cuda.start()
        launched = in_thread(launch, 0, True)
        await_stall(cuda)
        cuda.simulator("resume")  # it now waits for its peer
        trimmed = in_thread(trim)
        await_stall(cuda)
        assert cuda.simulator("held_bytes", 0) == 0
        in_thread(launch, 1, False).result(30)
        launched.result(30)
        cuda.simulator("resume")
        trimmed.result(30)
        assert cuda.used() == cuda.simulator("held_bytes", 0) == 64 * MIB

    gpu.call(program, BSSIM_GRAPH_PEERS=2, **TWO_CARDS)


def test_a_pool_trimmed_by_another_thread_as_it_is_destroyed_is_charged_what_it_keeps(gpu):
    """A refused request trims every pool. This one outlives its handle, so it cannot be reread."""

    def program(cuda):
        import os
        import time

        from pacing import await_wakes

        def refused():
            one = Cuda().start()
            one.stall("cuMemPoolTrimTo")
            return one.linear(2 * GIB)[0]

        pool = cuda.start().make_pool()
        kept, freed = (
            cuda.get("cuMemAllocFromPoolAsync", size * MIB, pool, cuda.stream) for size in (32, 96)
        )
        cuda.ok("cuMemFreeAsync", freed, cuda.stream)
        trimming = in_thread(refused)
        await_stall(cuda)
        tasks = set(os.listdir("/proc/self/task"))
        trims = cuda.simulator("call_count", b"cuMemPoolTrimTo")
        destroyed = in_thread(lambda: Cuda().start().ok("cuMemPoolDestroy", pool))
        (task,) = set(os.listdir("/proc/self/task")) - tasks
        while cuda.simulator("call_count", b"cuMemPoolTrimTo") == trims:
            time.sleep(0.001)
        # After its own trim it sleeps only while it waits for the other.
        await_wakes(f"/proc/self/task/{task}", 20)
        cuda.ok("cuStreamQuery", cuda.stream)  # only now can the freed memory go
        cuda.simulator("resume")
        destroyed.result(30)
        assert trimming.result(30) == OUT_OF_MEMORY
        assert cuda.used() == cuda.simulator("held_bytes", 0) == 32 * MIB
        status, free = cuda.linear(GIB - 32 * MIB)
        assert status == 0
        free()
        cuda.ok("cuMemFree_v2", kept)
        assert cuda.used() == cuda.simulator("held_bytes", 0) == 0

    gpu.call(program, **TWO_CARDS)


@pytest.mark.parametrize("after_effect", [False, True])
def test_a_free_that_another_thread_is_asking_about_is_refunded_once(gpu, after_effect):
    def program(cuda, after_effect):
        def asks():
            one = Cuda().start()
            one.stall("cuEventQuery", after_effect)
            return one.used()

        cuda.ok("cuMemFreeAsync", cuda.start().get("cuMemAlloc_v2", 640 * MIB), cuda.stream)
        asking = in_thread(asks)
        await_stall(cuda)
        cuda.ok("cuStreamSynchronize", cuda.stream)
        assert cuda.linear(GIB)[0] == 0
        assert cuda.simulator("call_count", b"cuEventDestroy") == 0
        cuda.simulator("resume")
        assert asking.result(30) == cuda.used() == GIB
        assert cuda.simulator("call_count", b"cuEventDestroy") == 1

    gpu.call(program, after_effect, **TWO_CARDS)


def work_beside_a_blocked_call(cuda, call, after_effect, allocator):
    def use(one):
        if allocator == "late":  # linear memory that is freed in stream order
            one.ok("cuMemFreeAsync", one.get("cuMemAlloc_v2", 64 * MIB), one.stream)
            one.ok("cuStreamSynchronize", one.stream)
        elif allocator == "destroy":
            one.ok("cuMemPoolDestroy", one.make_pool())
        else:
            status, free = getattr(one, allocator)(64 * MIB)
            assert status == 0
            free()

    def blocked():
        one = Cuda().start()
        one.stall(call, after_effect)
        use(one)

    def bystander(ordinal):
        other = Cuda().start(ordinal)
        use(other)
        for name in ALLOCATORS:
            status, free = getattr(other, name)(128 * MIB)
            assert status == 0, name
            free()
        assert other.linear(2 * GIB)[0] == OUT_OF_MEMORY
        other.info()

    cuda.start()
    first = in_thread(blocked)
    await_stall(cuda)
    for ordinal in (1, 0):
        in_thread(bystander, ordinal).result(30)
    assert not first.done()
    cuda.simulator("resume")
    first.result(30)
    cuda.ok("cuDeviceGraphMemTrim", 0)
    assert cuda.used() == cuda.simulator("held_bytes", 0) == 0


@pytest.mark.parametrize("after_effect", [False, True])
@pytest.mark.parametrize(
    "call, allocator",
    [
        ("cuMemAlloc", "linear"),
        ("cuMemFree", "linear"),
        ("cuMemAllocAsync", "ordered"),
        ("cuMemFreeAsync", "ordered"),
        ("cuMemPoolGetAttribute", "ordered"),
        ("cuMemAllocFromPoolAsync", "pooled"),
        ("cuMemPoolTrimTo", "destroy"),
        ("cuMemPoolDestroy", "destroy"),
        ("cuEventQuery", "late"),
        ("cuMemCreate", "physical"),
        ("cuGraphUpload", "graph"),
        ("cuGraphLaunch", "graph"),
        ("cuDeviceGetGraphMemAttribute", "graph"),
    ],
)
def test_other_threads_go_on_while_a_call_blocks(gpu, call, after_effect, allocator):
    gpu.call(work_beside_a_blocked_call, call, after_effect, allocator, **TWO_CARDS)


def test_other_threads_go_on_while_the_reserve_is_being_resized(gpu):
    def program(cuda):
        def blocked():
            one = Cuda().start()
            one.stall("cuMemRelease")
            return one.linear(64 * MIB)[0]

        cuda.start()
        first = in_thread(blocked)
        await_stall(cuda)
        assert in_thread(lambda: Cuda().start().linear(64 * MIB)[0]).result(30) == 0
        cuda.simulator("resume")
        assert first.result(30) == 0

    gpu.call(program, BSGUARD_RESERVE=1, **TWO_CARDS)


def test_other_threads_go_on_while_a_timing_event_blocks(gpu):
    def program(cuda, folder):
        import glob
        import mmap

        def launch(stall):
            one = Cuda().start()
            if stall:
                one.stall("cuEventRecord")
            one.launch(kernel)
            one.ok("cuStreamSynchronize", one.stream)

        kernel = cuda.start().kernel()
        cuda.launch(kernel)
        (path,) = glob.glob(f"{folder}/launches-*")
        with open(path, "r+b") as file:  # asks, as find does, for this kernel to be timed
            mmap.mmap(file.fileno(), 16)[8:] = bytes(c_uint64(kernel << 1))
        first = in_thread(launch, True)
        await_stall(cuda)
        in_thread(launch, False).result(30)
        cuda.simulator("resume")
        first.result(30)

    gpu.call(program, str(gpu.folder), BSGUARD_LAUNCHES=gpu.folder)


@pytest.mark.parametrize("after_effect", [False, True])
def test_requests_that_overlap_in_one_pool_fill_the_limit_exactly(gpu, after_effect):
    def program(cuda, after_effect):
        def blocked():
            one = Cuda().start()
            one.stall("cuMemAllocAsync", after_effect)
            return one.ordered(640 * MIB)[0]

        cuda.start()
        first = in_thread(blocked)
        await_stall(cuda)
        assert cuda.ordered(384 * MIB)[0] == 0
        cuda.simulator("resume")
        assert first.result(30) == 0
        assert cuda.used() == cuda.simulator("card_peak_bytes", 0) == GIB
        assert cuda.ordered(2 * MIB)[0] == OUT_OF_MEMORY

    gpu.call(program, after_effect, **TWO_CARDS)


@pytest.mark.parametrize(
    "call", ["cuMemAlloc", "cuMemCreate", "cuMemAllocAsync", "cuGraphUpload", "cuGraphLaunch"]
)
def test_a_thread_cancelled_in_the_driver_leaves_no_lock_and_no_reservation(gpu, call):
    result = gpu.run(gpu.program("interrupted"), "cancel", call, **TWO_CARDS)
    assert (result.returncode, result.stdout) == (0, "ok\n"), result.stderr


def test_a_warning_signal_with_no_handler_still_ends_a_blocked_program(gpu):
    def program(cuda):
        cuda.start().stall("cuStreamSynchronize")
        in_thread(lambda: await_stall(cuda) or print(flush=True))
        cuda.ok("cuStreamSynchronize", cuda.stream)

    settings = dict(BSGUARD_WARN="90%", BSGUARD_WARN_SIGNAL="TERM", **TWO_CARDS)
    process = gpu.start(*gpu.script(program), env=gpu.env(**settings))
    assert process.stdout.readline()
    # Only the blocked thread is left to take the signal.
    wait_until(lambda: len(list(Path(f"/proc/{process.pid}/task").iterdir())) == 1)
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM
