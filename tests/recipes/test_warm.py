"""A warm trial of each recipe takes the same memory as a cold one, to the byte."""

import json
import re
import shlex
from pathlib import Path

import pytest
from offline import PROGRAMS, WORDS, sentences, write_texts

pytestmark = pytest.mark.sim_only("is sized for simulated cards")

SFT = (
    "-m trl.scripts.sft --model_name_or_path llama --dataset_name data --use_peft --max_steps 3 "
    "--gradient_checkpointing --per_device_train_batch_size 4 --output_dir out"
)
TRAINER = f"{PROGRAMS}/trainer.py --max_steps 5 --per_device_train_batch_size 8 --output_dir out"
LIGHTNING = (
    f"{PROGRAMS}/lightning_cli.py fit --data.folder . --data.block_size 256 --data.batch_size 8 "
    "--trainer.max_steps 5 --trainer.limit_val_batches 2"
)
TORCHRUN = f"-m torch.distributed.run --nproc-per-node 2 {PROGRAMS}/sharded.py"
ACCELERATE = "-m accelerate.commands.launch --multi_gpu --num_processes 2"
# The card, and the arguments of Python. All but the first are slow.
RECIPES = {
    "trainer in a shell script": ("t4", TRAINER),
    "accelerate launch": ("a100-40g:2", f"{ACCELERATE} {PROGRAMS}/sharded.py ddp out"),
    "lightning": ("t4", LIGHTNING),
    "lightning on two cards": ("t4:2", f"{PROGRAMS}/lightning_ddp.py 32 out"),
    "sft": ("l4", SFT),
    "qlora": ("rtx4090", f"{SFT} --dtype bfloat16 --load_in_4bit --optim paged_adamw_8bit"),
    "generate": ("t4", f"{PROGRAMS}/generate.py 16 8"),
    "yolo": ("t4", f"{PROGRAMS}/yolo.py yolo 16"),
    "diffusion": ("rtx3060", f"{PROGRAMS}/diffusion.py 2"),
    "mixtral": ("a100-40g", f"{PROGRAMS}/mixtral.py 16 eager"),
    "torchrun with ddp": ("a100-40g:2", f"{TORCHRUN} ddp out"),
    "torchrun with fsdp2": ("a100-40g:2", f"{TORCHRUN} fsdp2 out"),
    "torchrun with zero3": ("a100-40g:2", f"{TORCHRUN} zero3 out"),
}
CASES = [pytest.param(name, marks=[pytest.mark.slow] * (i > 0)) for i, name in enumerate(RECIPES)]
SAME = ["verdict", "peak_bytes", "live_peak_bytes", "backward_passes", "optimizer_steps"]


@pytest.mark.parametrize("name", CASES)
def test_a_warm_run_agrees_with_a_cold_one(gpu, offline, torch_python, name):
    """Two rows of a sweep run the same command to its end, and only the first starts cold."""
    card, arguments = RECIPES[name]
    if "trl" in arguments:
        offline(torch_python, PROGRAMS / "make_llama.py", "llama", WORDS, "small")
        write_texts(gpu.folder / "data", 64, 256)
    (gpu.folder / "wikitext-2.txt").write_text("\n".join(sentences(256, 255)))
    command = [str(torch_python), *arguments.split()]
    if "shell" in name:
        (gpu.folder / "train.sh").write_text(f"set -e\nexport A=1\n{shlex.join(command)} | cat\n")
        command = ["bash", "-o", "pipefail", "train.sh"]
    flags = ["--sim", card, "--vary", "n=1,2", "--env", "ROW={n}", "--steps", 0, "--jobs", 1]
    flags += ["--overhead", "300M"]  # which is otherwise measured now and then, by the clock
    result = offline(gpu.build / "bsguard", "sweep", *flags, "--json", "-", "--", *command)
    cold, warm = (row["trials"][0] for row in json.loads(result.stdout)["rows"])
    assert (cold["start"], warm["start"]) == ("cold", "warm"), result.stderr
    assert [warm[key] for key in SAME] == [cold[key] for key in SAME] and cold["live_peak_bytes"]
    # A launcher that started warm says nothing of its ranks.
    (log,) = gpu.folder.glob("bsguard-sweep-*/warm-parent.log")
    said = log.read_text() + Path(warm["log"]).read_text(errors="replace")
    assert not re.search("starts cold|starting again, cold|imports (torch )?for itself", said)
