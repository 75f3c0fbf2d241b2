"""python -m bsguard.stub_model"""

import json
import sys

import pytest
from harness import GIB, MIB
from offline import LLAMA_8B

SMALL = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 100}
# Tied weights, experts that are saved apart, an encoder with a decoder, and buffers.
FAMILIES = {
    "GPT2LMHeadModel": {"model_type": "gpt2", "n_layer": 1, "n_embd": 48},
    "MixtralForCausalLM": {"model_type": "mixtral", **SMALL},
    "T5ForConditionalGeneration": {"model_type": "t5", "num_layers": 1},
    "ResNetForImageClassification": {"model_type": "resnet"},
    "Qwen2ForCausalLM": {"model_type": "qwen2", "tie_word_embeddings": True, **SMALL},
}


@pytest.fixture
def stub(gpu, torch_python):
    def write(config, python=torch_python, target="stub"):
        (gpu.folder / "model").mkdir(exist_ok=True)
        text = config if isinstance(config, bytes) else json.dumps(config).encode()
        (gpu.folder / "model/config.json").write_bytes(text)
        command = [python, "-B", "-m", "bsguard.stub_model", gpu.folder / "model"]
        return gpu.run(
            *command, gpu.folder / target, guarded=False, PYTHONPATH=gpu.build / "python"
        )

    return write


@pytest.mark.sim_only("a real card would read all 15 GiB")
def test_an_8b_model_takes_no_disk_and_loads_at_its_full_size(gpu, stub, torch_python):
    (gpu.folder / "model").mkdir()
    for name in "tokenizer.json", "pytorch_model.bin", "model.safetensors.index.json":
        (gpu.folder / "model" / name).write_text("{}")
    as_notepad_saves = json.dumps(LLAMA_8B, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    written = stub(as_notepad_saves)
    assert written.returncode == 0 and "8,030,261,248 parameters" in written.stdout, written.stderr
    files = {path.name: path for path in (gpu.folder / "stub").iterdir()}
    assert sum(path.stat().st_blocks * 512 for path in files.values()) < 4 * MIB
    assert "tokenizer.json" in files and "pytorch_model.bin" not in files
    assert "no weights" in files["NO_WEIGHTS.txt"].read_text()

    code = """
import resource, sys, torch, transformers
_, report = loaded = transformers.AutoModelForCausalLM.from_pretrained(
    sys.argv[1], device_map="cuda", dtype="auto", output_loading_info=True
)
print(torch.cuda.memory_allocated(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
assert not any(report.values()), report
"""
    command = ["run", "--sim", "rtx4090", "--", torch_python, "-c", code, gpu.folder / "stub"]
    result = gpu.bsguard(*command, HF_HUB_OFFLINE=1, USE_HUB_KERNELS="NO")
    assert result.returncode == 0, result.stderr
    device_bytes, host_bytes = map(int, result.stdout.split())
    assert device_bytes == pytest.approx(2 * 8_030_261_248, rel=0.001) and host_bytes < 2 * GIB


def test_other_families_load_with_nothing_missing(gpu, torch_python):
    code = """
import json, pathlib, sys, transformers
from bsguard.stub_model import write_stub
for name, config in json.loads(sys.argv[1]).items():
    source = pathlib.Path(name)
    source.mkdir()
    (source / "config.json").write_text(json.dumps({**config, "architectures": [name]}))
    write_stub(source, source / "stub")
    kind = getattr(transformers, name)
    model, report = kind.from_pretrained(source / "stub", output_loading_info=True)
    assert not any(report.values()) and not any(p.any() for p in model.parameters()), (name, report)
    print(name)
"""
    env = dict(PYTHONPATH=gpu.build / "python", HF_HUB_OFFLINE=1, USE_HUB_KERNELS="NO")
    result = gpu.run(torch_python, "-B", "-c", code, json.dumps(FAMILIES), guarded=False, **env)
    assert result.stdout.split() == list(FAMILIES), result.stderr


def test_an_existing_folder_is_left_alone(gpu, stub):
    (gpu.folder / "empty").mkdir()
    for target in "empty", "model":
        result = stub(LLAMA_8B, target=target)
        assert result.returncode == 1 and "exists already" in result.stderr
    assert [path.name for path in gpu.folder.glob("[em]*/*")] == ["config.json"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (b'{"model_type": "llama",}', "is not JSON"),
        ({"_class_name": "UNet2DModel"}, '"model_type"'),
        ({**LLAMA_8B, "quantization_config": {"bits": 4}}, "quantised"),
        ({**LLAMA_8B, "num_hidden_layers": 10**9}, "the most is"),
        ({"model_type": "no_such_model"}, "no_such_model"),
    ],
)
def test_a_bad_config_is_named_and_leaves_nothing(gpu, stub, config, cause):
    result = stub(config)
    assert result.returncode == 1 and cause in result.stderr and "Traceback" not in result.stderr
    assert not (gpu.folder / "stub").exists()


def test_a_python_with_no_transformers_is_told_so(gpu, stub):
    result = stub(LLAMA_8B, python=sys.executable)
    assert result.returncode == 1 and "the Python that you train with" in result.stderr
    assert not (gpu.folder / "stub").exists()
