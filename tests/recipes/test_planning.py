"""The commands of "Before you rent a GPU", with a model that is quicker to simulate than its 8B."""

import json
import re
import shutil

import pytest
from finding import verdicts
from harness import GIB, ROOT
from offline import PROGRAMS, WORDS, write_texts

GUIDE = (ROOT / "docs/planning.md").read_text()
STUB, SWEEP, LENGTH, ON_THE_CARD = re.findall(r"```sh\n(.*?)```", GUIDE, re.S)
PARAMETERS, STEPS = 2.58e9, 120

pytestmark = [pytest.mark.sim_only("is sized for simulated cards"), pytest.mark.timeout(2400)]


@pytest.fixture
def shell(gpu, offline, torch_python):
    """Runs lines as the guide's reader would, after its first step."""
    offline(torch_python, PROGRAMS / "make_llama.py", gpu.folder / "config", WORDS, "wide")
    write_texts(gpu.folder / "data", 1024, 1024)
    make_stub, variables = STUB.splitlines()
    start = f'export PATH="{gpu.build}:$(dirname {torch_python}):$PATH" PYTHONDONTWRITEBYTECODE=1'

    def run(lines, *wrapper):
        return offline(*wrapper, "sh", "-ec", f"{start}\n{variables}\n{lines}")

    assert "2,583," in run(make_stub).stdout
    return run


def test_every_batch_in_the_table_then_runs(gpu, shell):
    said = shell(SWEEP).stderr
    rows = json.loads((gpu.folder / "plan.json").read_text())["rows"]
    found = {(*row["values"].values(), row["card"]): row for row in rows}
    assert len(found) == 8 and "<svg" in (gpu.folder / "plan.html").read_text()
    for (lora, ckpt, card), row in found.items():
        assert row["batch"] and verdicts(row)[row["batch"] + 1] == "oom", said
        # On the L4 a full fine-tune's fixed costs leave checkpointing next to nothing to save.
        gain = found[lora, "true", card]["batch"] - found[lora, "false", card]["batch"]
        assert gain > 0 or (gain, lora, card) == (0, "false", "l4"), said
        options = f"--use_peft {lora} --gradient_checkpointing {ckpt} --max_steps {STEPS}"
        options += f" --per_device_train_batch_size {row['batch']} --output_dir trained"
        trained = shell(f"bsguard run --sim {card} -- $SFT --model_name_or_path stub {options}")
        assert f"{STEPS}/{STEPS}" in trained.stderr
        shutil.rmtree(gpu.folder / "trained")
    # A size at the edge may pass warm and fail cold, and a row in which two do goes cold.
    starts = [trial["start"] for row in rows for trial in row["trials"] if not trial["confirming"]]
    assert starts.count("warm") > starts.count("cold"), said


def test_a_card_that_is_too_small_is_told_what_the_model_needs(shell):
    options = "--model_name_or_path stub --per_device_train_batch_size {batch} --output_dir {tmp}"
    find = f"bsguard find --sim rtx3060 --json - -- $SFT {options} || true"
    report = json.loads(shell(find).stdout)
    uses = report["needed_uses"]
    assert report["batch"] is None and sum(uses.values()) == report["needed_bytes"] > 19 * GIB
    held = [uses[use] / PARAMETERS for use in ("weights", "gradients", "optimizer")]
    assert held == pytest.approx([2, 2, 4], rel=0.02)
    assert "a100-40g" in report["cards_that_hold"] and "kept on the GPU" not in report["error"]


def test_the_longest_sequence_runs_and_short_data_gives_no_length(gpu, shell):
    length = int(shell(LENGTH).stdout)
    _, command = LENGTH.split(" -- ", 1)
    filled = command.strip().format(seq=length, tmp="trained")
    assert length > 8192 and shell(f"bsguard run --sim l4 -- {filled} --max_steps 20")

    unpacked = LENGTH.replace("--packing --packing_strategy wrapped", "").strip()
    report = json.loads(shell(unpacked.replace(" -- ", " --json - -- ") + " || true").stdout)
    assert report["batch"] is None and "data is not too short" in report["error"]
    assert max(verdicts(report)) <= 1 << 18


def test_the_last_step_trains_on_the_card(gpu, shell):
    (gpu.folder / "model").symlink_to("stub")
    shell(ON_THE_CARD, gpu.build / "bsguard", "run", "--sim", "l4", "--")
    assert (gpu.folder / "trained/adapter_model.safetensors").exists()
