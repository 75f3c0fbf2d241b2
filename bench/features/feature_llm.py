"""The commands that use a language model of 8B parameters, shaped as Qwen3's, with no weights."""

from __future__ import annotations

import json
import random
from pathlib import Path

from feature_inputs import PROGRAMS, PYTHON
from feature_rig import FRESH, Command, Rig
from sweep import MAKE_LLAMA, WORDS

CONFIG = {
    "model_type": "qwen3",
    "architectures": ["Qwen3ForCausalLM"],
    "dtype": "bfloat16",
    "vocab_size": 151936,
    "hidden_size": 4096,
    "intermediate_size": 12288,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
SAMPLE_TOKENS = 1024


def stub(rig: Rig) -> Path:
    folder, config = rig.folder / "qwen", rig.folder / "qwen-config"
    if not folder.exists():
        rig.run(PYTHON, MAKE_LLAMA, config, WORDS, "wide")  # for its tokenizer
        (config / "config.json").write_text(json.dumps(CONFIG))
        rig.run(PYTHON, "-m", "bsguard.stub_model", config, folder)
    return folder


def generation(rig: Rig, batch: object, prompts: int, tokens: int) -> Command:
    return [PYTHON, PROGRAMS / "generate_texts.py", stub(rig), batch, prompts, tokens]


def sft(rig: Rig, batch: object, samples: int) -> Command:
    data = rig.folder / f"texts-{samples}"
    if not data.exists():
        data.mkdir()
        words, generator = [f"w{number}" for number in range(WORDS)], random.Random(0)
        texts = (" ".join(generator.choices(words, k=SAMPLE_TOKENS)) for _ in range(samples))
        (data / "train.jsonl").write_text("\n".join(json.dumps({"text": one}) for one in texts))
    script = [PYTHON, "-m", "trl.scripts.sft", "--dtype", "bfloat16", "--use_peft"]
    places = ["--model_name_or_path", stub(rig), "--dataset_name", data, "--output_dir", FRESH]
    return [*script, *places, "--per_device_train_batch_size", batch]
