"""Torture tells other people's out-of-memory handlers from broken copies of them."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest
from altered import altered_library
from harness import MIB

PROGRAMS = Path(__file__).parent / "programs"

pytestmark = pytest.mark.sim_only("runs each program dozens of times")


class Handler(NamedTuple):
    file: str
    function: str
    attempt: str  # the line of its `try` that runs the program's work
    before: str  # a text that ends where a line of its `except` begins
    indent: int
    retry_inside: str
    keep_error: str


HANDLERS = {
    "accelerate": Handler(
        "accelerate/utils/memory.py",
        "decorator",
        "return function(batch_size, *args, **kwargs)",
        "batch_size = reduce_batch_size_fn()\n",
        20,
        "return decorator(*args, **kwargs)",
        "vars(decorator).setdefault('errors', []).append(e)",
    ),
    "lightning": Handler(
        "lightning/pytorch/tuner/batch_size_scaling.py",
        "_run_power_scaling",
        "_try_loop_run(trainer, params)",
        'factor=0.5, desc="failed")\n',
        16,
        "_reset_dataloaders(trainer), _try_loop_run(trainer, params)",
        "trainer.last_error = exception",
    ),
    "toma": Handler(
        "toma/__init__.py",
        "batch",
        "result = func(value, *args, **kwargs)",
        "if value > 1 and should_reduce_batch_size(exception):\n",
        20,
        "return explicit.batch(func, value // 2, *args, **kwargs)",
        "vars(cache).setdefault('errors', []).append(exception)",
    ),
}
# At a batch of 32, each program's first two layers make this much.
LEAST_HELD_BYTES = 128 * MIB

QUICK = ["--mode", "squeeze"]
both_ways = pytest.mark.parametrize(
    "flags",
    [pytest.param(QUICK, id="quick"), pytest.param([], id="defaults", marks=pytest.mark.slow)],
)


@pytest.fixture
def torture(gpu, torch_python):
    def run(name, flags, **env):
        command = [torch_python, PROGRAMS / f"retry_{name}.py"]
        if name == "lightning" and flags == QUICK:
            command.append("tune-only")  # which halves its sites
        flags = [*gpu.sim_flags("t4-16g"), *flags, "--json", "out.json"]
        process = gpu.bsguard("torture", *flags, "--", *command, **env)
        assert process.returncode in (0, 1), process.stderr
        return process, json.loads((gpu.folder / "out.json").read_text())["cases"]

    return run


def with_line(gpu, python, handler, line):
    added = handler.before + " " * handler.indent + line + "\n"
    return altered_library(python, gpu.folder, handler.file, handler.before, added)


def assert_sound(process, cases):
    assert process.returncode == 0, process.stdout
    assert not any(case["handler"] or case["leaked_bytes"] for case in cases), process.stdout
    squeezed = [case for case in cases if case["mode"] == "squeeze"]
    assert sum(case["verdict"] == "survived" and case["errors"] > 0 for case in squeezed) >= 2


def assert_accused(process, case, name, file, source):
    found = case["handler"]
    assert found["file"].endswith(file) and found["keeps_exception"]
    assert Path(found["file"]).read_text().splitlines()[found["line"] - 1].strip() == source
    assert f"| {source}\n" in process.stdout
    assert case["held_bytes"] >= LEAST_HELD_BYTES
    assert Path(case["held"][0]["file"]).name == f"retry_{name}.py"


def most_held(cases):
    return max(cases, key=lambda case: (case["mode"] == "squeeze", case["held_bytes"]))


@both_ways
@pytest.mark.parametrize("name", HANDLERS)
def test_a_handler_as_released_recovers_and_is_not_accused(torture, name, flags):
    assert_sound(*torture(name, flags))


@both_ways
@pytest.mark.parametrize("name", HANDLERS)
def test_a_copy_that_retries_inside_except_fails(gpu, torch_python, torture, name, flags):
    handler = HANDLERS[name]
    copy = with_line(gpu, torch_python, handler, handler.retry_inside)
    process, cases = torture(name, flags, PYTHONPATH=copy)
    worst = most_held(cases)
    assert process.returncode == 1 and worst["verdict"] == "handler-failed", process.stdout
    assert worst["handler"]["function"] == handler.function
    assert_accused(process, worst, name, handler.file, handler.retry_inside)
    if not flags:
        replay = gpu.start("sh", "-c", worst["replay"], env=gpu.base_env(PYTHONPATH=copy))
        assert "CUDA out of memory" in gpu.finish(replay).stderr and replay.returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", HANDLERS)
def test_a_copy_that_keeps_its_errors_fails(gpu, torch_python, torture, name):
    handler = HANDLERS[name]
    copy = with_line(gpu, torch_python, handler, handler.keep_error)
    process, cases = torture(name, [], PYTHONPATH=copy)
    assert process.returncode == 1, process.stdout
    assert_accused(process, most_held(cases), name, handler.file, handler.attempt)


@pytest.mark.slow
def test_torch_max_mem_as_released_holds_its_last_attempt(gpu, torch_python, torture):
    """It gets through, with a smaller batch than a mended copy."""

    def batches(cases):
        said = [case["output"].partition("embedded at ")[2].split()[:1] for case in cases]
        return [int(words[0]) for words in said if words]

    file = "torch_max_mem/api.py"
    process, released = torture("max_mem", QUICK)
    assert process.returncode == 0
    attempt = "return func(*bound_arguments.args, **bound_arguments.kwargs), tuple(max_values)"
    assert_accused(process, most_held(released), "max_mem", file, attempt)

    keeps = "last_error = error"
    copy = altered_library(torch_python, gpu.folder, file, keeps, keeps + ".with_traceback(None)")
    process, mended = torture("max_mem", QUICK, PYTHONPATH=copy)
    assert_sound(process, mended)
    assert max(batches(mended)) > max(batches(released))
