"""With default flags and data with a long tail, other people's trainers get a batch that runs to
their end, and is at least 85% of the largest that does."""

import json
import math
import random
from pathlib import Path

import pytest
from finding import in_own_network
from offline import PROGRAMS, WORDS, offline_env

LEAST_SHARE = 0.85

pytestmark = pytest.mark.sim_only("is sized for a small card")


def check(gpu, offline, card, command, covered):
    bsguard, words = gpu.build / "bsguard", [str(word) for word in command]
    search = offline(bsguard, "find", "--sim", card, "--json", "-", "--", *words)
    report = json.loads(search.stdout)
    assert covered <= set(report["covered"]), search.stderr
    assert {risk["kind"] for risk in report["risks"]} <= {"guessed-values"}, search.stderr

    def lasts(batch):
        filled = [word.format(batch=batch, tmp=gpu.folder / f"out-{batch}") for word in words]
        result = in_own_network(
            gpu, bsguard, "run", "--sim", card, "--", *filled, **offline_env(gpu)
        )
        said = result.stdout + result.stderr
        assert not result.returncode or "out of memory" in said, said
        return not result.returncode and "Reducing to batch" not in said

    assert lasts(report["batch"]), search.stderr
    assert not lasts(math.floor(report["batch"] / LEAST_SHARE) + 1), search.stderr


def test_trl_dpo_over_three_epochs(gpu, offline, torch_python):
    offline(torch_python, PROGRAMS / "make_llama.py", gpu.folder / "llama", WORDS, "small")
    draw = random.Random(0)

    def text(length):
        return "".join(f" w{draw.randrange(WORDS)}" for _ in range(length))

    lengths = [min(400, 2 + int(draw.lognormvariate(3, 0.9))) for _ in range(2400)]
    rows = [{"prompt": text(8), "chosen": text(n), "rejected": text(n // 2)} for n in lengths]
    (gpu.folder / "pairs").mkdir()
    (gpu.folder / "pairs/train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = [torch_python, "-m", "trl.scripts.dpo", "--model_name_or_path", gpu.folder / "llama"]
    command += ["--dataset_name", gpu.folder / "pairs", "--num_train_epochs", 3, "--bf16", False]
    command += ["--per_device_train_batch_size", "{batch}", "--output_dir", "{tmp}"]
    check(gpu, offline, "8G", command, {"largest-sample", "all-epochs", "saving", "end"})


def test_ultralytics_with_a_few_crowded_pictures(gpu, offline, torch_python):
    offline(torch_python, PROGRAMS / "make_pictures.py", gpu.folder / "pictures")
    command = [
        Path(torch_python).with_name("yolo"),
        "detect",
        "train",
        "model=yolo11n.yaml",
        "epochs=2",
    ]
    command += [f"data={gpu.folder}/pictures/data.yaml", "imgsz=320", "workers=0", "amp=False"]
    command += ["plots=False", "batch={batch}", "project={tmp}"]
    check(gpu, offline, "3G", command, {"largest-sample", "evaluation", "saving", "end"})
