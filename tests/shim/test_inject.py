"""Fault rules, and the call stacks that site rules need."""

import json
import shutil

import pytest
from driver_api import ALLOCATORS, MIB, OUT_OF_MEMORY

CALLS = {
    "linear": "cuMemAlloc",
    "pitched": "cuMemAllocPitch",
    "managed": "cuMemAllocManaged",
    "ordered": "cuMemAllocAsync",
    "pooled": "cuMemAllocFromPoolAsync",
    "physical": "cuMemCreate",
    "array": "cuArrayCreate",
    "array_3d": "cuArray3DCreate",
    "mipmap": "cuMipmappedArrayCreate",
    "graph": "cuGraphLaunch",
    "graph_upload": "cuGraphUpload",
}


def ask(cuda, *requests):
    """Prints "x" for each request that fails, and "." for each that is granted."""
    cuda.start()
    for allocator, size in requests:
        status, free = getattr(cuda, allocator)(size)
        assert status in (0, OUT_OF_MEMORY), status
        print("x" if status else ".", end="")
        if not status:
            free()


def failures(gpu, rules, *requests):
    return gpu.call(ask, *requests, BSGUARD_INJECT=rules).stdout


def linear(*sizes_mib):
    return [("linear", size * MIB) for size in sizes_mib]


def plugin(gpu, frame_bytes=256):
    return gpu.program(f"stacks/plugin-{frame_bytes}.so")


def sites(gpu, trace):
    """Each site that held memory at the peak, by the name of its function."""
    _, report = gpu.bsguard_json("report", trace)
    return {site["function"]: site for site in report["peak"]["sites"]}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_allocating_call_is_one_request_that_can_fail(gpu, allocator):
    call = CALLS[allocator.replace("_ptsz", "")]
    other = "managed" if allocator == "linear" else "linear"
    requests = [(allocator, 64 * MIB), (other, 64 * MIB)] * 3
    # A graph makes two: its captured allocation, and the launch that maps the memory.
    assert failures(gpu, f"nth={5 if 'graph' in allocator else 3}", *requests) == "..x..."
    assert failures(gpu, f"api={call},min-size=64M,from=2,site=*ffi_call*", *requests) == "..x.x."


def test_every_rule_counts_requests_that_another_failed(gpu):
    assert failures(gpu, "nth=2;every=2,min-size=4M;nth=5", *linear(4, 4, 2, 4, 2, 4)) == ".x..xx"


def test_then_all_fails_whatever_follows(gpu):
    assert failures(gpu, "min-size=4M,nth=2,then=all", *linear(2, 4, 2, 4, 2)) == "...xx"


@pytest.mark.parametrize("size", [4096, 64 * MIB])
@pytest.mark.parametrize("allocator", ["linear", "managed", "ordered", "pooled"])
def test_a_squeeze_leaves_half_of_the_request_until_more_is_freed(gpu, allocator, size):
    def program(cuda, allocator, size):
        take = getattr(cuda.start(), allocator)
        frees = [take(size // 4)[1] for _ in range(2)]
        assert [take(size)[0], take(size)[0]] == [OUT_OF_MEMORY] * 2
        status, free = take(size // 2)
        assert status == 0 and take(1)[0] == OUT_OF_MEMORY
        free()
        frees.pop()()
        assert take(size)[0] == OUT_OF_MEMORY
        frees.pop()()
        assert take(size)[0] == 0

    gpu.call(program, allocator, size, BSGUARD_INJECT="nth=3,then=squeeze")


def test_a_squeeze_shows_in_the_free_memory_and_not_in_the_total(gpu):
    def program(cuda):
        total = cuda.start().info()[1]
        assert cuda.linear(64 * MIB)[0] == OUT_OF_MEMORY
        assert cuda.info() == (32 * MIB, total)

    gpu.call(program, BSGUARD_INJECT="then=squeeze")


@pytest.mark.parametrize(
    "rank, marks, warns", [(1, "x", False), (0, ".", False), (None, ".", True)]
)
def test_a_rank_filter_passes_one_rank_and_the_others_do_not_complain(gpu, rank, marks, warns):
    result = gpu.call(ask, *linear(2), BSGUARD_INJECT="rank=1", RANK=rank)
    assert (result.stdout, "never fired" in result.stderr) == (marks, warns)


def test_a_seed_fails_the_same_requests_in_every_run(gpu):
    first, again, other = (failures(gpu, f"prob=0.5,seed={s}", *linear(2) * 60) for s in (1, 1, 2))
    assert first == again != other
    assert 15 < first.count("x") < 45


@pytest.mark.sim_only("needs two cards")
def test_a_device_filter_uses_the_programs_ordinal(gpu):
    def program(cuda):
        assert cuda.start(0).linear(MIB)[0] == 0
        assert cuda.start(1).linear(MIB)[0] == OUT_OF_MEMORY

    gpu.call(program, BSGUARD_INJECT="device=1", BSSIM_COUNT=3, CUDA_VISIBLE_DEVICES="2,0")


@pytest.mark.sim_only("counts the driver's calls")
def test_an_injected_fault_never_reaches_the_driver(gpu):
    def program(cuda):
        assert cuda.start().linear(MIB)[0] == OUT_OF_MEMORY
        assert cuda.linear(MIB)[0] == 0
        assert cuda.simulator("call_count", b"cuMemAlloc_v2") == 1

    gpu.call(program, BSGUARD_INJECT="nth=1")


def test_threads_share_one_count(gpu):
    result = gpu.run(
        gpu.program("stack_host"), "race", 500, 0, BSGUARD_INJECT="every=10,site=churn"
    )
    assert (result.returncode, result.stdout) == (0, "200\n")


def test_a_runtime_call_is_one_request_with_either_name(gpu):
    for call in "cudaMalloc", "cuMemAlloc":
        _, run = gpu.bsguard_json(
            *["run", *gpu.sim_flags(), "--inject", f"api={call},nth=3", "--"],
            *[gpu.build / "workloads/mlp", "--steps", 1],
        )
        assert run["injected"] == 1 and run["exit_code"] != 0
        # NVIDIA's cuBLAS makes requests of its own first, straight to the driver.
        has_others = call == "cudaMalloc" and not gpu.simulated
        assert run["allocations"] >= 2 if has_others else run["allocations"] == 2


def test_a_bad_rule_stops_the_program_and_points_at_the_term(gpu):
    result = gpu.run(gpu.program("planted"), BSGUARD_INJECT="min-size=1G,nht=3")
    assert result.returncode == 125
    assert "BSGUARD_INJECT" in result.stderr and "at 'nht=3'" in result.stderr


def test_a_rule_that_never_fired_is_reported(gpu):
    result = gpu.call(ask, *linear(2, 2), BSGUARD_INJECT="nth=1;nth=9")
    assert "'nth=9' never fired: 2 requests passed its filters" in result.stderr
    assert "'nth=1'" not in result.stderr


def test_a_site_id_holds_whatever_the_address_layout_and_the_programs_name(gpu):
    assert gpu.run(gpu.program("planted"), "forgets_to_free", BSGUARD_TRACE="t").returncode == 0
    site = gpu.bsguard_json("report", "t")[1]["peak"]["sites"][0]
    assert site["bytes"] == 12 * MIB
    moved = shutil.copy(gpu.program("planted"), gpu.folder / "renamed")
    for extra in "", ":libm.so.6:libutil.so.1":
        result = gpu.run(
            moved, BSGUARD_INJECT=f"site={site['site']}", LD_PRELOAD=f"{gpu.shim}{extra}"
        )
        assert "out of memory in forgets_to_free" in result.stderr
        assert "asked 12 MiB" in result.stderr


def test_a_stack_that_is_cut_has_the_same_id_for_a_rule_as_in_the_trace(gpu):
    gpu.run(gpu.program("stack_host"), "deep", BSGUARD_TRACE="t")
    site = sites(gpu, "t")["allocate_at_depth"]
    assert len(site["stack"]) == 128
    rule = f"site={site['site']}"
    assert gpu.run(gpu.program("stack_host"), "deep", BSGUARD_INJECT=rule).returncode == 1


@pytest.mark.parametrize(
    "pattern, granted",
    [
        ("model::Layer<float>::forward", False),
        ("model::Layer<*>::forward(int*", False),
        ("*Buffer", False),
        ("_ZN5model5Layer*", False),
        ("plugin_allocate", False),
        ("model::Layer<double>::*", True),
        ("forward", True),
    ],
)
def test_a_pattern_matches_any_function_on_the_stack(gpu, pattern, granted):
    host = [gpu.program("stack_host"), "plugin_allocate", plugin(gpu)]
    result = gpu.run(*host, BSGUARD_INJECT=f"site={pattern}")
    assert (result.returncode, result.stdout) == (0, f"{granted:d}\n")


def test_the_unwinder_is_loaded_only_when_needed_and_privately(gpu):
    def program(cuda):
        import ctypes

        cuda.start().linear(MIB)
        assert not hasattr(ctypes.CDLL(None), "unw_backtrace")
        with open("/proc/self/maps") as maps:
            print("libunwind" in maps.read(), end="")

    assert gpu.call(program, BSGUARD_INJECT="nth=5").stdout == "False"
    assert gpu.call(program, BSGUARD_INJECT="site=x").stdout == "True"
    assert gpu.call(program, BSGUARD_TRACE="t").stdout == "True"


def test_a_cpp_plugin_in_a_c_host_can_throw_exit_and_be_cancelled_with_stacks_on(gpu):
    result = gpu.run(gpu.program("stack_host"), "plugin_unwind", plugin(gpu), BSGUARD_TRACE="t")
    assert (result.returncode, result.stdout) == (0, "3\n")
    assert gpu.bsguard_json("report", "t")[1]["allocations"] == 4


def test_a_plugin_loaded_in_anothers_place_gets_its_own_stack(gpu):
    plugins = plugin(gpu, 256), plugin(gpu, 65536), plugin(gpu, 256)
    host = [gpu.program("stack_host"), "plugin_allocate", *plugins]
    result = gpu.run(*host, BSGUARD_TRACE="t", BSGUARD_INJECT="site=main,min-size=1M,from=2")
    assert (result.returncode, result.stdout) == (0, "1\n0\n0\n")
    gpu.bsguard("report", "t", "--perfetto", "p.json")
    events = json.loads((gpu.folder / "p.json").read_text())["traceEvents"]
    first, second, third = [e["args"]["site"] for e in events if e["ph"] == "i"][1:]
    assert first == third != second


@pytest.mark.parametrize(("pattern", "status"), [("launch", OUT_OF_MEMORY), ("elsewhere", 0)])
def test_a_site_rule_on_a_graph_launch_does_not_deadlock_with_a_constructor(gpu, pattern, status):
    host = [gpu.program("stack_host"), "plugin_launch_result", gpu.program("stacks/loading.so")]
    result = gpu.run(*host, BSGUARD_INJECT=f"site={pattern}")
    assert (result.returncode, result.stdout) == (0, f"{status}\n")


@pytest.mark.sim_only("a real driver does not survive losing its own descriptors")
def test_a_host_that_closes_every_descriptor_keeps_its_new_files_and_its_trace(gpu):
    assert gpu.run(gpu.program("stack_host"), "close", BSGUARD_TRACE="t").returncode == 0
    _, report = gpu.bsguard_json("report", "t")
    assert (report["allocations"], report["warnings"]) == (2001, [])
