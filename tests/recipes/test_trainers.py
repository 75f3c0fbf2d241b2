"""`find` with default flags on other people's trainers, and each answer run to the end."""

import json

import pytest
from finding import verdicts
from offline import PROGRAMS, WORDS, sentences, trainer_state, write_texts
from trees import snapshot

CARD = "2G"
# Each program makes this many backward passes, beyond those of the confirming run.
PASSES = 160
FALSE_ALARMS = {"no-training", "rising", "uneven", "adapts", "guessed-values"}

pytestmark = pytest.mark.sim_only("is sized for a small card")


@pytest.fixture
def find_and_train(gpu, offline, torch_python):
    """Searches beside an earlier run, and trains at the answer. Returns the report and folder."""

    def run(arguments):
        bsguard, output = gpu.build / "bsguard", gpu.folder / "trained"
        for name in "training_args.bin", "checkpoint-1/model.safetensors", "lightning_logs/a.ckpt":
            (output / name).parent.mkdir(parents=True, exist_ok=True)
            (output / name).write_text("precious")
        command = [str(word).replace("OUTPUT", str(output)) for word in (torch_python, *arguments)]
        before = snapshot(output)
        search = offline(bsguard, "find", "--sim", CARD, "--json", "-", "--", *command)
        assert snapshot(output) == before
        report = {**json.loads(search.stdout), "stderr": search.stderr}
        filled = [word.format(batch=report["batch"]) for word in command]
        offline(bsguard, "run", "--sim", CARD, "--write-through", output, "--", *filled)
        return report, output

    return run


def assert_sound(report):
    """The answer is at the edge, rests on training, and was not doubted."""
    said = report["stderr"]
    edge = report["edge_batch"]
    failed = [
        size for size, verdict in verdicts(report).items() if size > edge and verdict == "oom"
    ]
    assert report["batch"] > max(1, 0.85 * edge) and min(failed) <= 1.03 * edge + 1, said
    passed = [trial for trial in report["trials"] if trial["verdict"] in ("fits", "recovered")]
    assert all(trial["optimizer_steps"] >= 2 for trial in passed), said
    assert all(0 < trial["live_peak_bytes"] <= trial["peak_bytes"] for trial in passed), said
    last = [trial for trial in passed if trial["confirming"]][-1]
    assert last["batch"] == report["batch"] and last["optimizer_steps"] >= 3, said
    # How far a trial runs past its steps depends on the machine's load.
    assert last["start"] == "warm" and last["backward_passes"] >= 103, said
    assert not FALSE_ALARMS & {risk["kind"] for risk in report["risks"]}, report["risks"]


@pytest.mark.slow
def test_trl_sft_with_lora_checkpointing_and_accumulation(
    gpu, offline, find_and_train, torch_python
):
    accumulation = 16
    steps = PASSES // accumulation
    offline(torch_python, PROGRAMS / "make_llama.py", gpu.folder / "llama", WORDS, "small")
    write_texts(gpu.folder / "text", 1024, 1024)

    report, output = find_and_train(
        ["-m", "trl.scripts.sft", "--model_name_or_path", gpu.folder / "llama"]
        + ["--dataset_name", gpu.folder / "text", "--use_peft", "--gradient_checkpointing"]
        + ["--gradient_accumulation_steps", accumulation, "--max_steps", steps]
        + ["--per_device_train_batch_size", "{batch}", "--output_dir", "OUTPUT"]
    )
    assert trainer_state(output, steps)["train_batch_size"] == report["batch"]
    assert (output / "adapter_model.safetensors").exists()
    assert_sound(report)


@pytest.mark.slow
def test_trainer_with_a_long_evaluation_at_the_start(find_and_train):
    report, output = find_and_train(
        [PROGRAMS / "trainer.py", "--eval_on_start", "--max_steps", PASSES]
        + ["--per_device_train_batch_size", "{batch}", "--per_device_eval_batch_size", "{batch}"]
        + ["--output_dir", "OUTPUT", "--push_to_hub"]  # which would fail, with no network
    )
    state = trainer_state(output, PASSES)
    assert state["train_batch_size"] == report["batch"]
    assert state["log_history"][0]["step"] == 0 and "eval_loss" in state["log_history"][0]
    assert_sound(report)


def test_lightning_with_its_sanity_validation(gpu, find_and_train):
    (gpu.folder / "wikitext-2.txt").write_text("\n".join(sentences(1024, 255)))
    report, output = find_and_train(
        [PROGRAMS / "lightning_cli.py", "fit", "--data.folder", gpu.folder]
        + ["--data.block_size", 256, "--data.batch_size", "{batch}"]
        + ["--trainer.max_steps", PASSES, "--trainer.limit_val_batches", 10]
        + ["--trainer.default_root_dir", "OUTPUT"]
    )
    assert list(output.glob(f"lightning_logs/*/checkpoints/*-step={PASSES}.ckpt"))
    assert_sound(report)
