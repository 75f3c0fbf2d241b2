"""Each piece of advice against what following it saves, and advice that must not be given."""

import json
import re
from pathlib import Path

import pytest
from finding import in_own_network
from harness import MIB, Gpu

pytestmark = [
    pytest.mark.sim_only("is sized for a simulated card"),
    pytest.mark.xdist_group("advice"),
]

PROGRAM = Path(__file__).parent / "programs/advised.py"
TOLERANCE = 0.15  # as in docs/evidence.md
# No program reads a value. It also leaves the native stacks whole, as they are on a card; the
# programs of test_uses.py have the simulator's frames in theirs.
QUICK = {"BSSIM_VALUES": 0}

# The most that may be saved, as a multiple of the promise. It keeps a floor from being idle.
NEAR = 1 + TOLERANCE
FOLLOWED = {
    ("plain", "batch"): NEAR,
    ("plain", "checkpointing"): NEAR,
    ("one_step", "batch"): NEAR,
    ("powers_of_two", "batch"): NEAR,
    ("all_by_hand", "batch"): NEAR,
    ("thin_layers", "checkpointing"): 1.3,
    ("peak_moves_to_the_step", "batch"): NEAR,
    ("beside_a_data_set", "batch"): NEAR,
    ("with_a_teacher", "checkpointing"): NEAR,
    ("autocast", "batch"): NEAR,
    ("inference", "batch"): NEAR,
    ("inference", "fragmentation"): NEAR,
    ("inference_with_few_rows", "weights"): NEAR,
    ("small_batch", "fused"): NEAR,
    ("small_batch", "optimizer"): 2,
    ("state_of_16_bits", "optimizer"): NEAR,
    ("no_fused_form", "fused"): 1.3,
    ("leak_after_a_spike", "growing"): NEAR,
}

# The batch is too small to matter in any of them, and this is all that each may be told.
ALLOWED = {
    "lazy_state": {"weights"},
    "state_made_anew": {"weights"},
    "no_modules": {"weights"},
    "own_optimizer_class": {"weights"},
    "averaged_weights": {"weights"},
    "parameter_beside_modules": {"weights"},
    "scratch_in_every_step": {"optimizer"},
    "autocast_copies": {"weights"},
    "layer_on_a_table": {"weights"},
    "weight_norm": {"weights"},
    "state_that_is_small": {"weights"},
    "dequantized_and_merged": set(),
    "data_in_a_buffer": set(),
    "cache_and_results": set(),
    "runs_out_beside_a_buffer": set(),
    "streams": set(),
}


def run(gpu, python, jobs, *flags):
    command = [python, PROGRAM, json.dumps(jobs)]
    result = gpu.bsguard("run", "--sim", "t4-16g", *flags, "--", *command, **QUICK)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def trace_of(gpu, one):
    (path,) = gpu.folder.glob(f"t/{one['pid']}-*")
    return path


def advice_in(report):
    return {advice["kind"]: advice for advice in report["advice"]}


def changes_for(kind, advice):
    if kind == "checkpointing":
        segments = re.search(r"in (\d+) segments", advice["message"])
        return {kind: int(segments[1]) if segments else -1}
    return {kind: 2 if kind == "batch" else True}


@pytest.fixture(scope="module")
def card(build, tmp_path_factory):
    gpu = Gpu(build, tmp_path_factory.mktemp("advice"), simulated=True)
    yield gpu
    gpu.close()


@pytest.fixture(scope="module")
def first(card, torch_python):
    """For each program, its peaks and the report of its own trace file."""
    names = sorted({name for name, _ in FOLLOWED} | {*ALLOWED, "runs_out"})
    runs = run(card, torch_python, [(name, {}) for name in names], "--trace", "t")
    for one in runs:
        one |= card.bsguard_json("report", trace_of(card, one))[1]
    return dict(zip(names, runs))


@pytest.fixture(scope="module")
def saved(card, torch_python, first):
    """What each piece of advice saved when it was followed."""
    jobs = {
        (name, kind): changes_for(kind, advice_in(first[name])[kind])
        for name, kind in FOLLOWED
        if kind in advice_in(first[name])
    }
    jobs["plain", "accumulation"] = {"batch": 2, "accumulation": 2}
    runs = run(card, torch_python, [(name, changes) for (name, _), changes in jobs.items()])
    return {
        (name, kind): first[name][peak] - after[peak]
        for (name, kind), after in zip(jobs, runs)
        for peak in ["cache" if kind == "fragmentation" else "live"]
    }


@pytest.mark.parametrize("name, kind", FOLLOWED)
def test_following_advice_saves_what_was_promised(first, saved, name, kind):
    promised = advice_in(first[name])[kind]["saving_bytes"]
    assert 1 - TOLERANCE <= saved[name, kind] / promised <= FOLLOWED[name, kind]


def test_accumulation_has_a_figure_of_its_own(first, saved):
    message = advice_in(first["plain"])["batch"]["message"]
    promised = float(re.search(r"accumulation.* ([\d.]+) MiB", message)[1]) * MIB
    assert saved["plain", "accumulation"] == pytest.approx(promised, rel=0.03)
    assert saved["plain", "batch"] > 1.05 * promised


@pytest.mark.parametrize("kind", ["batch", "checkpointing"])
def test_advice_after_a_failure_is_a_floor_for_the_whole_step(first, saved, kind):
    advice = advice_in(first["runs_out"])[kind]
    assert not first["runs_out"]["ranks"][0]["out_of_memory"]["went_on"]
    assert 0.5 < advice["saving_bytes"] / saved["plain", kind] < 1
    assert "at least" in advice["message"]


def test_only_a_doubtful_saving_is_called_a_floor(first):
    assert "saves about" in advice_in(first["plain"])["batch"]["message"]
    assert "saves at least" in advice_in(first["beside_a_data_set"])["batch"]["message"]


def test_only_an_option_that_the_optimizer_has_is_named(first):
    assert "fused=True" in advice_in(first["small_batch"])["fused"]["message"]
    assert "fused=True" not in advice_in(first["no_fused_form"])["fused"]["message"]


@pytest.mark.parametrize("name", ALLOWED)
def test_false_advice_is_not_given(first, name):
    assert set(advice_in(first[name])) <= ALLOWED[name]


def test_a_lone_process_is_not_told_to_shard(first):
    assert set(advice_in(first["small_batch"])) == {"optimizer", "fused"}


@pytest.mark.parametrize(
    "name, weights_mib, optimizer_mib",
    [
        ("lazy_state", 150, 300),
        ("state_made_anew", 150, 300),
        ("no_modules", 150, 300),
        ("averaged_weights", 450, 0),
        ("parameter_beside_modules", 269, 0),
    ],
)
def test_what_is_made_by_hand_is_put_to_its_use(first, name, weights_mib, optimizer_mib):
    uses = first[name]["ranks"][0]["peak"]["uses"]
    assert uses["weights"] == pytest.approx(weights_mib * MIB, rel=0.05)
    assert uses["optimizer"] == pytest.approx(optimizer_mib * MIB, rel=0.05)


def test_what_sharding_saves(gpu, torch_python):
    jobs = [("parallel", {"rank": n % 2, "sharding": n > 1}) for n in range(4)]
    flags = ["--sim", "t4-16g:2", "--trace", "t", "--", torch_python, PROGRAM, json.dumps(jobs)]
    result = in_own_network(gpu, gpu.build / "bsguard", "run", *flags, **QUICK)
    assert result.returncode == 0, result.stderr
    runs = json.loads(result.stdout)
    (gpu.folder / "sharded").mkdir()
    for one in runs[2:]:
        trace_of(gpu, one).rename(gpu.folder / f"sharded/{one['pid']}.bsgtrace")
    advice, again = (advice_in(gpu.bsguard_json("report", name)[1]) for name in ["t", "sharded"])
    saved = runs[0]["live"] - max(one["live"] for one in runs[2:])
    assert saved == pytest.approx(advice["sharding"]["saving_bytes"], rel=TOLERANCE)
    assert "sharding" not in again
