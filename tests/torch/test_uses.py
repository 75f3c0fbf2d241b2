"""What memory is said to be for, against the true sizes, and advice against what it then saves."""

import json
import shutil
from pathlib import Path

import pytest
from finding import in_own_network
from harness import MIB

pytestmark = pytest.mark.sim_only("is sized for simulated cards")

PROGRAMS = Path(__file__).parent / "programs"
TRAINED = ["weights", "gradients", "optimizer", "activations"]


@pytest.fixture
def explain(gpu, torch_python):
    """Returns what the program printed last, the explanation, and the finished command."""

    def run(card, *arguments, python=torch_python, **env):
        flags = ["--sim", card, "--explain", "--json", "run.json"]
        env |= {"HF_HUB_OFFLINE": 1, "USE_HUB_KERNELS": "NO", "TMPDIR": gpu.folder}
        result = in_own_network(
            gpu, gpu.build / "bsguard", "run", *flags, "--", python, *arguments, **env
        )
        printed = json.loads(result.stdout.splitlines()[-1]) if result.stdout else None
        return printed, json.loads((gpu.folder / "run.json").read_text())["explain"], result

    return run


def savings(explanation):
    return {advice["kind"]: advice["saving_bytes"] for advice in explanation["advice"]}


def assert_near(moment, truth, uses=TRAINED):
    assert sum(moment["uses"].values()) == moment["footprint_bytes"]
    for use in uses:
        assert moment["uses"][use] == pytest.approx(truth[use], rel=0.05), use


def test_resnet50(gpu, explain):
    # A folder's name must not make its script seem to use checkpointing already.
    (gpu.folder / "checkpoints").mkdir()
    script = shutil.copy(PROGRAMS / "sized.py", gpu.folder / "checkpoints")
    truth, explanation, _ = explain("h100-80g", script, "resnet50", "--batch", 32)
    (rank,) = explanation["ranks"]
    assert_near(rank["peak"], truth)
    assert rank["growing"] == [] and set(savings(explanation)) >= {"checkpointing", "batch"}


def test_gpt2_and_what_checkpointing_saves(explain):
    truth, explanation, _ = explain("h100-80g", PROGRAMS / "sized.py", "gpt2")
    assert_near(explanation["ranks"][0]["peak"], truth)
    after, again, _ = explain("h100-80g", PROGRAMS / "sized.py", "gpt2", "--checkpointing")
    saved = truth["live_peak"] - after["live_peak"]
    assert savings(explanation)["checkpointing"] == pytest.approx(saved, rel=0.1)
    assert "optimizer" not in savings(explanation) and "checkpointing" not in savings(again)


def test_an_error_in_the_first_forward_pass_tells_weights_from_activations(explain):
    _, explanation, result = explain("t4-16g", PROGRAMS / "sized.py", "gpt2", "--batch", 32)
    failure = explanation["ranks"][0]["out_of_memory"]
    assert_near(failure, {"weights": 4 * 124_439_808, "gradients": 0, "optimizer": 0}, TRAINED[:3])
    assert failure["uses"]["activations"] > 0.9 * failure["footprint_bytes"]
    assert (failure["request"]["function"], failure["went_on"]) == ("loss_of", False)
    assert result.returncode == 1 and "What filled the GPU when it ran out" in result.stderr
    assert set(savings(explanation)) == {"checkpointing", "batch"}


@pytest.mark.parametrize("release", ["torch_python", "old_torch_python"])
def test_loops_of_many_shapes(request, explain, release):
    python = request.getfixturevalue(release)
    truths, explanation, result = explain("t4-16g", PROGRAMS / "loops.py", python=python)
    assert result.returncode == 0, result.stderr
    ranks = {rank["pid"]: rank for rank in explanation["ranks"]}
    assert len(ranks) == len(truths) > 5
    for name, truth in truths.items():
        rank = ranks[truth.pop("pid")]
        uses = {use: round(rank["peak"]["uses"][use] / MIB) for use in truth}
        assert (name, uses) == (name, truth)
        assert [line["function"] for line in rank["growing"]] == ["keeps_losses"] * (
            "keeps" in name
        )


FRAGMENTS = """
import torch
kept = []
for size in range(100, 200, 20):
    whole = torch.empty(size << 20, dtype=torch.uint8, device="cuda")
    del whole
    kept.append(torch.empty(2 << 20, dtype=torch.uint8, device="cuda"))
print(torch.cuda.max_memory_reserved())
"""


def test_what_expandable_segments_save(explain):
    before, explanation, _ = explain("t4-16g", "-c", FRAGMENTS)
    after, again, _ = explain(
        "t4-16g", "-c", FRAGMENTS, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True"
    )
    assert savings(explanation)["fragmentation"] == pytest.approx(before - after, rel=0.05)
    assert "fragmentation" not in savings(again)


FAILS_IN_BACKWARD = """
import torch
class Greedy(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.clone())
    backward = staticmethod(lambda context, gradient: gradient.new_empty(1 << 40))
first, second = (torch.nn.Linear(2048, 2048, bias=False).cuda() for _ in range(2))
second(Greedy.apply(first(torch.zeros(16384, 2048, device="cuda")))).sum().backward()
"""


def test_an_error_in_backward_does_not_make_gradients_of_its_temporaries(explain):
    uses = explain("t4-16g", "-c", FAILS_IN_BACKWARD)[1]["ranks"][0]["out_of_memory"]["uses"]
    assert uses["gradients"] == 16 * MIB and uses["temporaries"] >= 128 * MIB


RETRIES = """
import torch
try:
    torch.empty(1 << 40, device="cuda")
except torch.OutOfMemoryError:
    outputs = [torch.empty(1 << 20, device="cuda") for _ in range(200)]
"""


def test_an_error_that_inference_got_past_is_not_the_moment(explain):
    _, explanation, result = explain("t4-16g", "-c", RETRIES)
    failure = explanation["ranks"][0]["out_of_memory"]
    assert (failure["request"]["line"], failure["went_on"]) == (4, True)
    assert "What filled the GPU at its fullest" in result.stderr and not explanation["advice"]


def test_an_allocator_that_reports_no_tensors_gives_lines_and_no_uses(explain):
    backend = "backend:cudaMallocAsync"
    _, explanation, _ = explain("t4-16g", PROGRAMS / "leaky.py", PYTORCH_CUDA_ALLOC_CONF=backend)
    peak = explanation["ranks"][0]["peak"]
    assert peak["uses"] is None and peak["lines"][0]["line"] == 13


def test_ranks_stand_side_by_side(explain):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 2]
    truth, explanation, result = explain("t4-16g:2", *launch, PROGRAMS / "loops.py", "parallel")
    assert [rank["rank"] for rank in explanation["ranks"]] == [0, 1]
    for rank in explanation["ranks"]:
        assert_near(rank["peak"], {use: size * MIB for use, size in truth.items()}, truth)
        assert rank["peak"]["uses"]["outside"] > 0
    assert "rank 0     rank 1\n  weights" in result.stderr
    assert "sharding" in savings(explanation)
