"""`estimate` against an 8B Llama on the simulator, within the errors in docs/estimate.md."""

import json

import pytest
from offline import LLAMA_8B, PROGRAMS

pytestmark = pytest.mark.sim_only("is sized for simulated cards")


@pytest.fixture
def config(gpu):
    folder = gpu.folder / "config"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(LLAMA_8B))
    return folder


@pytest.fixture
def errors(gpu, offline, torch_python):
    """Returns the errors of the model, at the peak of tensors, and of all fixed costs."""

    def compare(card, model, precision, shard, launch=()):
        path = gpu.folder / "report.json"
        guard = [gpu.build / "bsguard", "run", "--sim", card, "--json", path, "--"]
        program = [*launch, PROGRAMS / "fixed_costs.py", model, precision, shard]
        seen = json.loads(offline(*guard, torch_python, *program).stdout.splitlines()[-1])
        peak_bytes = max(device["peak_bytes"] for device in json.loads(path.read_text())["devices"])
        result, said = gpu.bsguard_json(
            *["estimate", "--card", card, "--precision", precision, "--shard", shard],
            *["--params", seen["params"], "--trainable-params", seen["trainable_params"]],
        )
        assert result.returncode == 0, result.stderr
        return (
            said["model_bytes"] / seen["held_bytes"] - 1,
            (said["model_bytes"] + said["gathered_bytes"]) / seen["peak_tensor_bytes"] - 1,
            said["fixed_bytes"] / peak_bytes - 1,
        )

    return compare


def test_estimate_of_fsdp2(errors, config):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 2]
    model, tensors, fixed = errors("h200:2", config, "bf16", "fsdp", launch)
    assert abs(model) < 0.001 and 0 < tensors < 0.08 and -0.08 < fixed < 0


def test_estimate_of_qlora(gpu, offline, torch_python, errors, config):
    offline(torch_python, "-B", "-m", "bsguard.stub_model", config, gpu.folder / "stub")
    model, tensors, fixed = errors("a100-80g", gpu.folder / "stub", "int4", "none")
    assert abs(model) < 0.02 and abs(tensors) < 0.04 and -0.06 < fixed < 0
