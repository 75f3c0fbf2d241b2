"""The rows of the benchmark. To add one, write its pair of commands, and list it in CASES."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import feature_inputs as inputs
import feature_llm as llm
from feature_inputs import PROGRAMS, PYTHON, poolformer
from feature_rig import CARD, FRESH, Command, Rig

Pair = tuple[Command, Command]  # the feature's, and its baseline's
Maker = Callable[[Rig, int], Pair]


class Sizes(NamedTuple):
    small: int
    large: int  # ten times the usual
    unit: str


class Case(NamedTuple):
    name: str  # by which it is chosen
    label: str
    baseline: str
    commands: Maker
    sizes: Sizes
    most_ratios: tuple[float, float]  # at each size


SHORT_RUN_STEPS = 20
PLUGIN = ["-p", "bsguard.pytest_plugin"]
LIST_SHAPES = """
import pathlib, sys, safetensors
for path in pathlib.Path(sys.argv[1]).glob("*.safetensors"):
    file = safetensors.safe_open(path, "numpy")
    [file.get_slice(name).get_shape() for name in file.keys()]
"""


def preload(rig: Rig, steps: int) -> Pair:
    libraries = f"{rig.build / 'libbsguard.so'}:{rig.simulator['LD_PRELOAD']}"
    guarded = rig.on_card(*poolformer(steps), LD_PRELOAD=libraries, BSGUARD_LIMIT="30G")
    return guarded, rig.on_card(*poolformer(steps))


def run(*flags: object, use: tuple[str, ...] = ()) -> Maker:
    def commands(rig: Rig, steps: int) -> Pair:
        guarded = rig.on_card(rig.bsguard, "run", *flags, "--", *poolformer(steps), *use)
        return guarded, rig.on_card(*poolformer(steps))

    return commands


def run_in_group(rig: Rig, steps: int) -> Pair:
    return run("--group", "g0", "--dir", inputs.groups(rig, 1))(rig, steps)


def run_simulated(rig: Rig, steps: int) -> Pair:
    return rig.simulated(*poolformer(steps)), rig.on_card(*poolformer(steps))


def report(*flags: object) -> Maker:
    def commands(rig: Rig, steps: int) -> Pair:
        reported = [rig.bsguard, "report", inputs.trace(rig, steps), *flags]
        return reported, rig.on_card(*poolformer(steps))

    return commands


def find(rig: Rig, samples: int) -> Pair:
    short_run = rig.simulated(*inputs.t5(32, samples, SHORT_RUN_STEPS))
    return search(rig, inputs.t5("{batch}", samples)), short_run


def sweep(rig: Rig, cards: int) -> Pair:
    sizes = ",".join(f"{CARD}@{8 + 2 * number}G" for number in range(cards))
    program = inputs.lightning_demo("{batch}", SHORT_RUN_STEPS)
    searches = [rig.bsguard, "sweep", "--sim", sizes, "--", *program]
    return searches, rig.simulated(*inputs.lightning_demo(32, SHORT_RUN_STEPS))


def torture(rig: Rig, steps: int) -> Pair:
    program = inputs.small_vit(steps)
    return [rig.bsguard, "torture", "--sim", CARD, "--", *program], rig.simulated(*program)


def estimate(rig: Rig, billions: int) -> Pair:
    setup = ["--card", "h200:8", "--nodes", 128, "--shard", "fsdp", "--memory-per-sample", "1G"]
    return [rig.bsguard, "estimate", "--params", f"{billions}B", *setup], [rig.bsguard, "--version"]


def estimate_model(rig: Rig, layers: int) -> Pair:
    stub, setup = inputs.neox_stub(rig, layers), ["--card", "h200:16", "--shard", "fsdp"]
    return [rig.bsguard, "estimate", "--model", stub, *setup], [PYTHON, "-c", LIST_SHAPES, stub]


def top(rig: Rig, jobs: int) -> Pair:
    inputs.crowd(rig, jobs)
    # The count keeps one size's times from being taken for the other's.
    return rig.on_card(rig.bsguard, "top", "--once", JOBS=jobs), rig.on_card("ps", "aux", JOBS=jobs)


def quota(*words: str) -> Maker:
    def commands(rig: Rig, count: int) -> Pair:
        folder = inputs.groups(rig, count)
        return [rig.bsguard, "quota", *words, "--dir", folder], ["ls", "-l", folder]

    return commands


def search(rig: Rig, command: Command) -> Command:
    return [rig.bsguard, "find", "--sim", CARD, "--", *command]


def find_sft(rig: Rig, samples: int) -> Pair:
    short_run = rig.simulated(*llm.sft(rig, 8, samples), "--max_steps", SHORT_RUN_STEPS)
    return search(rig, llm.sft(rig, "{batch}", samples)), short_run


def find_generation(rig: Rig, prompts: int) -> Pair:
    one_batch = rig.simulated(*llm.generation(rig, 8, 0, 128))
    return search(rig, llm.generation(rig, "{batch}", prompts, 128)), one_batch


def doctor(rig: Rig, cards: int) -> Pair:
    sim = ["--sim", f"{CARD}:{cards}", "--"]
    one_step = [rig.build / "workloads/mlp", "--batch", 1, "--steps", 1]
    return [rig.bsguard, "doctor", *sim, PYTHON], [rig.bsguard, "run", *sim, *one_step]


def python_find(rig: Rig, gib: int) -> Pair:
    """On a program in C, whose quick trials hide least of what Python adds."""
    card, program = f"{CARD}@{gib}G", [rig.build / "workloads/convnet", "--batch", "{batch}"]
    code = f"import sys, bsguard; bsguard.find(sys.argv[1:], sim={card!r})"
    by_hand = [PYTHON, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"]
    search = [rig.bsguard, "find", "--sim", card, "--", *program]
    return [PYTHON, "-c", code, *program], [*by_hand, *search]


def stub_model(rig: Rig, layers: int) -> Pair:
    write = [PYTHON, "-m", "bsguard.stub_model", inputs.neox_config(rig, layers), FRESH]
    return write, [PYTHON, "-c", "from transformers import GPTNeoXForCausalLM"]


def pytest_idle(rig: Rig, tests: int) -> Pair:
    suite = inputs.empty_suite(rig, tests)
    return inputs.pytest(rig, *PLUGIN, suite), inputs.pytest(rig, suite)


def pytest_simulated(test: str) -> Maker:
    def commands(rig: Rig, tests: int) -> Pair:
        suite, count = PROGRAMS / "vision_suite.py", ["env", f"TEST_COUNT={tests}"]
        with_plugin = inputs.pytest(rig, *PLUGIN, "--bsguard-sim", CARD, f"{suite}::{test}")
        without = rig.simulated(*inputs.pytest(rig, f"{suite}::test_plain"))
        return [*count, *with_plugin], [*count, *without]

    return commands


ALONE, SHORT_RUN = "The program alone", f"{SHORT_RUN_STEPS} steps of it under `run --sim`"
PLAIN_TESTS = "Unmarked tests under `run --sim`"
STEPS, FEW_STEPS = Sizes(3, 500, "steps"), Sizes(2, 20, "steps")
SAMPLES, LAYERS = Sizes(2_000, 1_000_000, "samples"), Sizes(2, 320, "layers")
GROUPS, TESTS = Sizes(2, 200, "groups"), Sizes(2, 100, "tests")
NO_DEARER = (1.15, 1.15)  # within the noise of timing a process once

# fmt: off
CASES = [
    Case("preload", "`LD_PRELOAD` with a limit", ALONE, preload, STEPS, NO_DEARER),
    Case("run-limit", "`run --limit`", ALONE, run("--limit", "30G"), STEPS, NO_DEARER),
    Case("run-group", "`run --group`", ALONE, run_in_group, STEPS, NO_DEARER),
    Case("run-need", "`run --need`", ALONE, run("--need", "30G"), STEPS, NO_DEARER),
    Case("run-reserve", "`run --reserve --warn`", ALONE,
         run("--limit", "30G", "--reserve", "--warn", "90%"), STEPS, NO_DEARER),
    Case("run-inject", "`run --inject`", ALONE, run("--inject", "nth=20"), STEPS, NO_DEARER),
    Case("run-trace", "`run --trace`", ALONE, run("--trace", FRESH), STEPS, (1.25, 1.5)),
    Case("run-explain", "`run --explain`", ALONE, run("--explain"), STEPS, (1.25, 1.5)),
    Case("run-sim", "`run --sim`", ALONE, run_simulated, STEPS, (1.25, 2)),
    Case("report", "`report`", ALONE, report(), STEPS, (0.1, 0.1)),
    Case("report-html", "`report --html`", ALONE, report("--html", "page.html"), STEPS, (0.1, 0.1)),
    Case("report-perfetto", "`report --perfetto`", ALONE, report("--perfetto", "events.json"),
         STEPS, (0.1, 0.2)),
    Case("find", "`find`", SHORT_RUN, find, SAMPLES, (3, 3)),
    Case("find-sft", "`find` on TRL's SFT, 8B", SHORT_RUN, find_sft, Sizes(200, 10_000, "samples"),
         (3, 3)),
    Case("find-generate", "`find` on `generate()`, 8B", "One batch under `run --sim`",
         find_generation, Sizes(500, 5000, "prompts"), (6, 15)),
    Case("sweep", "`sweep`", SHORT_RUN, sweep, Sizes(2, 20, "cards"), (3, 15)),
    Case("torture", "`torture`", "The program under `run --sim`", torture, FEW_STEPS, (8, 8)),
    Case("estimate", "`estimate --params`", "`bsguard --version`", estimate,
         Sizes(1, 700, "billion"), (1.5, 1.5)),
    Case("estimate-model", "`estimate --model`", "safetensors listing the shapes", estimate_model,
         LAYERS, (1, 1)),
    Case("top", "`top --once`", "`ps aux`", top, Sizes(2, 200, "jobs"), (3, 3)),
    Case("quota-set", "`quota set`", "`ls -l` of its folder", quota("set", "g0", "30G"), GROUPS,
         (3, 3)),
    Case("quota-list", "`quota list`", "`ls -l` of its folder", quota("list"), GROUPS, (3, 10)),
    Case("doctor", "`doctor`", "One step of a C program", doctor, Sizes(1, 16, "cards"), (3, 3)),
    Case("python-limit", "`bsguard.limit()` around each step", ALONE, run(use=("limit",)), STEPS,
         (1.25, 1.5)),
    Case("python-inject", "`bsguard.inject()` around each step", ALONE, run(use=("inject",)), STEPS,
         (1.25, 1.5)),
    Case("python-usage", "`usage()` and `mark_step()` in each", ALONE, run(use=("usage",)), STEPS,
         NO_DEARER),
    Case("python-find", "`bsguard.find()`", "`find` through `subprocess`", python_find,
         Sizes(8, 400, "GiB"), (1.5, 1.5)),
    Case("python-stub", "`bsguard.stub_model`", "Its imports", stub_model, LAYERS, (1.25, 1.5)),
    Case("pytest-idle", "The plugin, unused", "pytest without it", pytest_idle,
         Sizes(10, 5000, "tests"), NO_DEARER),
    Case("pytest-limit", "`gpu_memory_limit`", PLAIN_TESTS, pytest_simulated("test_marked"), TESTS,
         (1.25, 2)),
    Case("pytest-oom", "`out_of_memory`", PLAIN_TESTS, pytest_simulated("test_retried"), TESTS,
         (1.25, 2)),
]
# fmt: on
