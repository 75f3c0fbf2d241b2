"""Small tensors have real values on the simulator, and guesses are safe and are named."""

import json
from pathlib import Path

import pytest
from finding import in_own_network
from harness import GIB, MIB

pytestmark = pytest.mark.sim_only("a GPU computes")

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def run(gpu, torch_python):
    """Returns what the program printed last, and bsguard's warnings about computed values."""

    def run_program(program, *arguments, card="a100-40g", **env):
        report = gpu.folder / "report.json"
        result = in_own_network(
            gpu,
            *[gpu.build / "bsguard", "run", "--sim", card, "--json", report, "--"],
            *[torch_python, PROGRAMS / program, *arguments],
            TRITON_CACHE_DIR=gpu.folder / "triton",
            TORCHINDUCTOR_CACHE_DIR=gpu.folder / "inductor",
            TORCHINDUCTOR_COMPILE_THREADS=1,
            **env,
        )
        assert result.returncode == 0, result.stderr
        warnings = json.loads(report.read_text())["warnings"]
        guesses = [warning for warning in warnings if "computed values" in warning]
        return json.loads(result.stdout.splitlines()[-1]), guesses

    return run_program


def test_small_tensors_come_out_as_on_the_cpu_with_no_warning(run):
    (on_card, on_cpu), guesses = run("values.py", "exact", BSSIM_READ_BYTE=1)
    assert on_card == on_cpu and len(on_card) >= 20
    assert guesses == []


def test_no_sample_of_pytorchs_operations_is_held_wrongly_or_broken(run):
    awkward = "pow __rpow__ isin searchsorted bucketize where cummax mv addbmm unique histc ldexp"
    outcomes, _ = run("sweep.py", 12, 3, *awkward.split())
    faults = {name: seen for name, seen in outcomes.items() if any(":" in one for one in seen)}
    assert faults == {}
    assert sum("exact" in seen for seen in outcomes.values()) > 0.7 * len(outcomes) > 40


def test_the_gate_keeps_unknown_numbers_from_python_and_changes_no_result(run):
    (results, calls), _ = run("gated.py")
    (results_without, calls_without), _ = run("gated.py", BSSIM_GATE=0)
    assert results == results_without
    assert results[1:] == [[[0, 0]] * 4 + [[7, 7]], [0, 2, 4], [0]]
    assert calls < 15 and calls_without >= 70


def test_random_numbers_follow_the_cards_seed_and_leave_the_hosts_alone(run):
    (first, second, again, is_host_untouched), _ = run("values.py", "random_numbers")
    assert sorted(first[:20]) == list(range(20))
    assert again == first != second and is_host_untouched


def test_a_guessed_size_is_the_largest_possible_and_is_named(run):
    (seen, oversized), guesses = run("values.py", "guessed")
    sizes = {name: size for name, (size, _) in seen.items()}
    assert sizes == {
        "boolean indexing": 512,
        "unique": 512,
        "bincount": 8,
        "repeat_interleave": 8,
        "an integer sum": 512,
    }
    assert all(name in noted for name, (_, noted) in seen.items()), seen
    assert oversized == 80 * MIB and len(guesses) == 1


def test_one_count_over_another_is_not_taken_for_a_size(run):
    share, guesses = run("values.py", "accuracy")
    assert 0 <= share <= 1 and guesses == []


@pytest.mark.parametrize("byte", [0, 1])
def test_only_flags_that_could_go_either_way_follow_the_setting(run, byte):
    seen, _ = run("values.py", "flags", BSSIM_READ_BYTE=byte)
    assert seen == {"guessed": [bool(byte)] * 3, "true": [True] * 3, "false": [False] * 3}


@pytest.mark.parametrize("byte", [0, 1])
def test_generation_stops_at_its_length(run, byte):
    lengths, _ = run("values.py", "generation", BSSIM_READ_BYTE=byte, USE_HUB_KERNELS="NO")
    assert set(lengths.values()) == {5 + 12}, lengths


def test_values_that_other_kernels_may_have_changed_are_not_trusted(run):
    (trusted, boxes_kept), guesses = run("values.py", "written_elsewhere")
    assert trusted == {
        "compiled": False,
        "set after the capture": True,
        "replayed": False,
        "bystander": True,
    }
    assert boxes_kept == 2 and guesses


def test_the_hosts_copies_are_bounded_and_masks_outlast_weights(run):
    (device_bytes, host_bytes, mask), _ = run("values.py", "many_small_tensors")
    assert (device_bytes, mask) == (2 * GIB, [True, False, True])
    assert host_bytes < 700 * MIB


def test_following_values_changes_no_allocation(run):
    assert run("values.py", "peaks")[0] == run("values.py", "peaks", BSSIM_VALUES=0)[0]


def test_every_collective_carries_values_and_objects(run):
    ranks, _ = run("ranks.py", card="h100-80g:3")
    assert "data-dependent" not in ranks[0]["notes"]
    assert "data-dependent" in ranks[0]["notes after a guess"]
    assert (ranks[0]["gather"], ranks[2]["letter"]) == ([0, 2, 4], "a letter")
    for rank, got in enumerate(ranks):
        assert (got["broadcast object"], got["gathered objects"]) == (200_000, ["", "ab", "abab"])
        assert (got["SUM"], got["MAX"], got["AVG"]) == (12, 6, 4)
        assert (got["reduce_scatter"], got["reduce"]) == (3 * 10**rank, [1, 2, 6][rank])
        assert got["all_to_all"] == sorted([0, 1, 2] * (rank + 1))
        assert (got["scatter"], got["ring"]) == (7 + rank, (rank - 1) % 3 * 11)
        # Others measured 900 MiB with NCCL's kernels, and 3.3 GB for seven peers.
        assert 800 * MIB < got["communicator bytes"] < 950 * MIB
        assert got["peer bytes"] == pytest.approx(2 * 3.3e9 / 7, rel=0.1)


def test_a_program_that_ends_with_a_backward_pass_exits_cleanly(gpu, torch_python):
    """On one core, autograd's thread is still freeing the pass when Python ends."""
    code = """
import os, torch
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
weight = torch.ones(8, device="cuda", requires_grad=True)
for _ in range(3):
    weight.sum().backward()
"""
    result = gpu.bsguard("run", "--sim", "a100-40g", "--", torch_python, "-c", code)
    assert result.returncode == 0, result.stderr


def test_an_old_pytorch_has_no_values_and_selects_the_most(gpu, old_torch_python):
    code = """
import torch
x = torch.arange(6.0, requires_grad=True).cuda().view(2, 3) + 1
x[x > 0].sum().backward()
print(len(x[x > 0]), len(x.masked_select(x > 0)), *x.nonzero().shape, len(torch.where(x > 0)[1]))
print(*(part.numel() for part in x.detach().unique(return_inverse=True, return_counts=True)))
"""
    result = gpu.bsguard("run", "--sim", "a100-40g", "--", old_torch_python, "-c", code)
    assert (result.returncode, result.stdout) == (0, "6 6 6 2 6\n6 6 6\n")
    assert "boolean indexing" in result.stderr
