"""run --explain, and lines that grow, for programs with no PyTorch."""

import os
import signal
import sys

import pytest
from harness import MIB, wait_until

HEAD = """\
import ctypes, sys
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
step, block = ctypes.CDLL(None).bsguard_mark_step, ctypes.c_uint64()
"""
FIRST_LINE = HEAD.count("\n") + 1
TAKE = "cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t({} << 20))"
FREE = "cuda.cuMemFree_v2(block)"
LEAK = f"""\
{TAKE.format(100)}
for _ in range(8):
    {TAKE.format(20)} and sys.exit(3)
    {TAKE.format(2)}; {FREE}
    step()
"""


@pytest.fixture(autouse=True)
def scratch(gpu):
    (gpu.folder / "scratch").mkdir()


@pytest.fixture
def script(gpu):
    def write(body):
        (gpu.folder / "job.py").write_text(HEAD + body)
        return ["--", sys.executable, "job.py"]

    return write


def explain(gpu, *arguments):
    flags = ["--explain", *gpu.sim_flags(), *arguments]
    return gpu.bsguard_json("run", *flags, TMPDIR=gpu.folder / "scratch")


def test_the_leaking_line_comes_first_and_no_trace_is_left(gpu, script):
    result, report = explain(gpu, *script(LEAK))
    (rank,) = report["explain"]["ranks"]
    lines = [(line["line"] - FIRST_LINE, line["bytes"] // MIB) for line in rank["peak"]["lines"]]
    assert lines == [(2, 160), (0, 100), (3, 2)] and rank["peak"]["uses"] is None
    (growing,) = rank["growing"]
    assert (growing["line"], growing["bytes_per_step"]) == (FIRST_LINE + 2, 20 * MIB)
    (advice,) = report["explain"]["advice"]
    assert (advice["kind"], advice["saving_bytes"]) == ("growing", 140 * MIB)
    assert f"(job.py:{FIRST_LINE + 2}) grew by 20 MiB a step for 8 steps" in result.stderr
    assert (" s, simulated):" in result.stderr) == gpu.simulated
    assert "| " + TAKE.format(100) in result.stderr
    assert result.returncode == 0 and not list((gpu.folder / "scratch").iterdir())


def test_a_program_that_ran_out_is_explained_at_that_moment(gpu, script):
    result, report = explain(gpu, "--limit", "170M", *script(LEAK))
    failure = report["explain"]["ranks"][0]["out_of_memory"]
    assert (failure["request"]["bytes"], failure["went_on"]) == (20 * MIB, False)
    assert result.returncode == 3 and "What filled the GPU when it ran out" in result.stderr
    assert "asked for 20 MiB, which was refused under a limit of 170 MiB" in result.stderr


def test_a_refusal_that_the_program_got_past_is_not_the_moment(gpu, script):
    body = f"{TAKE.format(500)}\n{TAKE.format(50)}"
    result, report = explain(gpu, "--limit", "170M", *script(body))
    assert report["explain"]["ranks"][0]["out_of_memory"]["went_on"]
    assert "at its fullest" in result.stderr and "The program went on after" in result.stderr


@pytest.mark.parametrize(
    "loop, grows",
    [
        ("n % 3 or TAKE", True),  # as with several optimizers
        ("n < 10 and TAKE", False),  # a queue that has filled
        ("n > 26 and TAKE", False),  # too few to tell from chance
    ],
)
def test_only_lasting_growth_is_named(gpu, script, loop, grows):
    body = f"TAKE\nfor n in range(30):\n    {loop}\n    step()".replace("TAKE", TAKE.format(2))
    assert bool(explain(gpu, *script(body))[1]["explain"]["ranks"][0]["growing"]) == grows


def test_a_c_program_is_explained_by_its_functions(gpu):
    result, _ = explain(gpu, "--", gpu.program("planted"), "keeps_a_cache")
    assert "keeps_a_cache (tests/programs/planted.c:" in result.stderr


def test_a_program_with_no_gpu_has_nothing_to_explain(gpu):
    result, report = explain(gpu, "--", "true")
    assert "nothing to explain" in result.stderr and report["explain"]["ranks"] == []


def test_a_trace_that_was_asked_for_is_kept_and_earlier_runs_are_left_out(gpu, script):
    for _ in range(2):
        _, report = explain(gpu, "--trace", "t", *script(LEAK))
    assert len(report["explain"]["ranks"]) == 1
    assert len(gpu.bsguard_json("report", "t")[1]["ranks"]) == 2


def test_an_edited_script_is_not_quoted(gpu, script):
    explain(gpu, "--trace", "t", *script(LEAK))
    assert "| cuda." in gpu.bsguard("report", "t").stdout
    script("print('edited')\n" + LEAK)
    text = gpu.bsguard("report", "t").stdout
    assert "(job.py:" in text and "| " not in text


def test_a_script_saved_on_windows_is_quoted_cleanly(gpu, script):
    command = script("")
    line = f"exec({HEAD!r}); {TAKE.format(2)}"
    (gpu.folder / "job.py").write_bytes(f"größe = 1; {line}\r\n".encode("utf-8-sig"))
    assert "| größe = 1; exec(" in explain(gpu, *command)[0].stderr


@pytest.fixture
def long_run(gpu):
    """The command, which goes on for good, and its trace file."""
    host = [gpu.program("stack_host"), "race", 10**9, 0]
    command = [gpu.build / "bsguard", "run", "--explain", *gpu.sim_flags(), "--", *host]
    process = gpu.start(*command, env=gpu.base_env(TMPDIR=gpu.folder / "scratch"))
    (path,) = wait_until(lambda: list(gpu.folder.glob("scratch/*/*.bsgtrace")))
    return process, path


@pytest.mark.sim_only("a real driver is too slow for so many calls")
def test_a_long_run_gives_its_disk_space_back(gpu, long_run):
    process, path = long_run
    wait_until(lambda: path.stat().st_size > 100 * MIB, timeout=120)
    wait_until(lambda: path.stat().st_blocks * 512 < 30 * MIB)
    process.terminate()
    errors = gpu.finish(process).stderr
    assert "The lines that held most" in errors and "incomplete" not in errors


@pytest.mark.sim_only("a real driver is too slow for so many calls")
def test_a_trace_that_nobody_reads_stops_growing(gpu, long_run):
    process, path = long_run
    os.kill(process.pid, signal.SIGSTOP)
    assert any("tracing stopped" in line for line in process.stderr)
    assert path.stat().st_blocks * 512 < 270 * MIB
    os.kill(process.pid, signal.SIGCONT)
    process.terminate()
    assert "the explanation is incomplete" in gpu.finish(process).stderr
