"""What the probe learns of other processes on the cards."""

import json
import re
from pathlib import Path

import pytest
from finding import EDGE, EXACT, Finder, only
from harness import MIB

pytestmark = pytest.mark.sim_only("needs two cards of a known size")
CARDS = {"BSSIM_MEMORY": 128 * MIB, "BSSIM_COUNT": 2}


def start_neighbour(gpu, held_mib, name="trainee"):
    program = gpu.folder / name
    program.symlink_to(gpu.program("trainee"))
    settings = ["batch=1", f"fixed={held_mib}", "sample=0", "print=bar", "step_us=100000"]
    env = gpu.env(guarded=False, BSSIM_CONTEXT=0, **CARDS)
    process = gpu.start(program, *settings, env=env)
    assert process.stderr.read(1)
    return process.pid


def cards_of_a_search_on_card_1(gpu, *flags, **env):
    find = Finder(gpu)
    program = find.trainee("device=1", "steps=0")
    report = find.report(*flags, *only(EDGE), *program, **CARDS, **env)
    assert report["batch"] == EDGE
    return json.loads((Path(report["output_dir"]) / "search.json").read_text())["cards"]


@pytest.mark.parametrize("flags", [[], ["--launcher", "env"]])
def test_the_largest_neighbour_is_named_in_printable_text(gpu, flags):
    start_neighbour(gpu, 16)
    pid = start_neighbour(gpu, 64, name="big\033[2J\n!")
    first, second = cards_of_a_search_on_card_1(gpu, *EXACT, *flags)
    words = rf"process {pid} \(big\?\[2J\?!, 64(\.0)? MiB\) and 1 more"
    assert re.fullmatch(words, first["neighbours"]) and "neighbours" not in second


@pytest.mark.parametrize(
    "pids, words", [("foreign", r"process \d+ \(64(\.0)? MiB\)"), ("none", "")]
)
def test_a_neighbour_in_another_pid_namespace_gets_no_name(gpu, pids, words):
    start_neighbour(gpu, 64)
    first, _ = cards_of_a_search_on_card_1(gpu, *EXACT, BSSIM_NVML_PIDS=pids)
    assert re.fullmatch(words, first.get("neighbours", ""))


def test_a_full_card_does_not_stop_a_search_on_another(gpu):
    start_neighbour(gpu, 128)
    first, second = cards_of_a_search_on_card_1(gpu, BSSIM_CONTEXT=8 * MIB)
    assert (first["free_bytes"], second["free_bytes"]) == (0, 128 * MIB)
