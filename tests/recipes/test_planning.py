"""The commands of "Before you rent a GPU", with a model that is quicker to simulate than its 8B."""

import contextlib
import itertools
import json
import re
import shutil

import pytest
from finding import verdicts
from guides import blocks
from harness import GIB, Gpu
from offline import PROGRAMS, WORDS, run_offline, write_texts

STUB, COSTS, SWEEP, LENGTH, ON_THE_CARD = blocks("docs/planning.md", "sh")
EXPORT, MAKE_STUB, SFT = STUB.splitlines()
VARIABLES = f"{EXPORT}\n{SFT}"
PARAMETERS = 2.58e9

pytestmark = [
    pytest.mark.sim_only("is sized for simulated cards"),
    pytest.mark.timeout(3600),
    pytest.mark.xdist_group("guide"),
]


def reader(gpu, torch_python):
    """Runs lines as the guide's reader would. They must end with that status."""
    start = f'export PATH="{gpu.build}:$(dirname {torch_python}):$PATH" PYTHONDONTWRITEBYTECODE=1'

    def run(lines, *wrapper, code=0):
        return run_offline(gpu, *wrapper, "sh", "-ec", f"{start}\n{VARIABLES}\n{lines}", code=code)

    return run


@pytest.fixture(scope="module")
def first_step(build, tmp_path_factory, torch_python):
    gpu = Gpu(build, tmp_path_factory.mktemp("guide"), simulated=True)
    with contextlib.closing(gpu):
        run_offline(gpu, torch_python, PROGRAMS / "make_llama.py", "config", WORDS, "wide")
        assert "2,583," in reader(gpu, torch_python)(MAKE_STUB).stdout
    write_texts(gpu.folder / "data", 1024, 1024)
    return gpu.folder


@pytest.fixture
def shell(gpu, first_step, torch_python):
    for name in "stub", "data":
        (gpu.folder / name).symlink_to(first_step / name)
    return reader(gpu, torch_python)


def sweep_and_train(gpu, shell, sweep, steps):
    """Returns each row's batch, by its values and its card."""
    said = shell(sweep).stderr
    rows = json.loads((gpu.folder / "plan.json").read_text())["rows"]
    found = {(*row["values"].values(), row["card"]): row for row in rows}
    assert "<svg" in (gpu.folder / "plan.html").read_text() and "(warm)" in said
    for (lora, ckpt, card), row in found.items():
        assert row["batch"] and verdicts(row)[row["edge_batch"] + 1] == "oom", said
        options = f"--use_peft {lora} --gradient_checkpointing {ckpt} --max_steps {steps}"
        options += f" --per_device_train_batch_size {row['batch']} --output_dir trained"
        trained = shell(f"bsguard run --sim {card} -- $SFT --model_name_or_path stub {options}")
        assert f"{steps}/{steps}" in trained.stderr
        (kept,) = gpu.folder.glob("kept-by-bsguard-*")
        assert list(kept.rglob("trained/*.safetensors")) and not (gpu.folder / "trained").exists()
        shutil.rmtree(kept)
    return {key: row["batch"] for key, row in found.items()}


def test_the_cheapest_card_and_its_hours(gpu, shell):
    more = " --num_train_epochs 2.5 --gradient_accumulation_steps 2"
    said = shell(COSTS.replace("--sim all", "--sim l4,rtx4090").strip() + more).stderr
    slow, fast = json.loads((gpu.folder / "cost.json").read_text())["rows"]
    # With LoRA and checkpointing, each weight multiplies each token three times, or a little less.
    flops = 3 * 2 * PARAMETERS * 8 * 1024
    assert 0.6 < flops / fast["predicted_step_seconds"] / 165e12 < 1.1
    assert slow["predicted_step_seconds"] > 2 * fast["predicted_step_seconds"]
    batches = 2.5 * 1024 / 8
    assert 3600 * fast["predicted_hours"] == pytest.approx(batches * fast["predicted_step_seconds"])
    assert "Predicted cheapest: rtx4090" in said.splitlines()[-1]
    assert "Cost against predicted speed" in (gpu.folder / "cost.html").read_text()


def test_two_rows_of_the_table_then_run(gpu, shell):
    sweep, count = re.subn(r"(--sim l4)\S+|(lora=true)\S+", lambda m: m[1] or m[2], SWEEP)
    batches = sweep_and_train(gpu, shell, sweep, steps=20)
    assert count == len(batches) == 2
    assert batches["true", "true", "l4"] > batches["true", "false", "l4"]


@pytest.mark.slow
def test_every_batch_in_the_table_then_runs(gpu, shell):
    batches = sweep_and_train(gpu, shell, SWEEP, steps=120)
    assert len(batches) == 8
    for lora, card in itertools.product(["true", "false"], ["l4", "a100-80g"]):
        # On the L4 a full fine-tune's fixed costs leave checkpointing next to nothing to save.
        gain = batches[lora, "true", card] - batches[lora, "false", card]
        assert gain > 0 or (gain, lora, card) == (0, "false", "l4"), batches


@pytest.mark.slow
def test_a_card_that_is_too_small_is_told_what_the_model_needs(shell):
    options = "--model_name_or_path stub --per_device_train_batch_size {batch} --output_dir trained"
    find = f"bsguard find --sim rtx3060 --json - -- $SFT {options}"
    report = json.loads(shell(find, code=1).stdout)
    uses = report["needed_uses"]
    assert report["batch"] is None and sum(uses.values()) == report["needed_bytes"] > 19 * GIB
    held = [uses[use] / PARAMETERS for use in ("weights", "gradients", "optimizer")]
    assert held == pytest.approx([2, 2, 4], rel=0.02)
    assert "a100-40g" in report["cards_that_hold"] and "kept on the GPU" not in report["error"]


@pytest.mark.slow
def test_the_longest_sequence_runs_and_short_data_gives_no_length(gpu, shell):
    length = int(shell(LENGTH).stdout)
    _, command = LENGTH.split(" -- ", 1)
    filled = command.strip().format(seq=length)
    assert length > 8192 and shell(f"bsguard run --sim l4 -- {filled} --max_steps 20")

    unpacked = LENGTH.replace("--packing --packing_strategy wrapped", "").strip()
    report = json.loads(shell(unpacked.replace(" -- ", " --json - -- "), code=125).stdout)
    assert report["batch"] is None and "data is not too short" in report["error"]
    assert max(verdicts(report)) <= 1 << 18


@pytest.mark.slow
def test_the_last_step_trains_on_the_card(gpu, shell):
    (gpu.folder / "model").symlink_to("stub")
    shell(ON_THE_CARD, gpu.build / "bsguard", "run", "--sim", "l4", "--")
    assert list(gpu.folder.glob("kept-by-bsguard-*/**/trained/adapter_model.safetensors"))
