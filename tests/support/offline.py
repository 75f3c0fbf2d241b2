"""What the recipes share: running other people's programs offline, and made-up text."""

import json
import random

from finding import in_own_network
from harness import ROOT

PROGRAMS = ROOT / "tests/recipes/programs"
WORDS = 1000
LLAMA_8B = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "torch_dtype": "bfloat16",
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}


def offline_env(gpu):
    return dict(
        BSGUARD_OVERHEAD=None,
        TMPDIR=gpu.folder,
        TRITON_CACHE_DIR=gpu.folder / "triton",
        HF_HOME=gpu.folder / "huggingface",
        HF_HUB_OFFLINE=1,
        HF_HUB_DISABLE_TELEMETRY=1,
        # Otherwise Transformers fetches kernels for every model that it loads.
        USE_HUB_KERNELS="NO",
        # Weights loaded by threads give PyTorch's cache another shape, and peak, in each run.
        HF_DEACTIVATE_ASYNC_LOAD=1,
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_CONFIG_DIR=gpu.folder,
        PYTHONPATH=gpu.build / "python",
    )


def run_offline(gpu, *argv, code=0):
    """Runs a command that must end so, with no network and its caches in the test's folder."""
    result = in_own_network(gpu, *argv, **offline_env(gpu))
    assert result.returncode == code, result.stdout + result.stderr
    return result


def sentences(count, length):
    words = [f"w{number}" for number in range(WORDS)]
    generator = random.Random(0)
    return [" ".join(generator.choices(words, k=length)) for _ in range(count)]


def trainer_state(output, steps):
    """What Trainer saved after its last step."""
    return json.loads((output / f"checkpoint-{steps}/trainer_state.json").read_text())


def write_texts(folder, count, length):
    folder.mkdir()
    rows = [json.dumps({"text": text}) for text in sentences(count, length)]
    (folder / "train.jsonl").write_text("\n".join(rows))
