"""The programs that the cases run, and the inputs that are made for them before any is timed."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from cost import Bench
from feature_rig import Command, Rig

PROGRAMS = Path(__file__).resolve().with_name("programs")
PYTHON = sys.executable


def poolformer(steps: int) -> Command:
    return [PYTHON, PROGRAMS / "timm_steps.py", "poolformer_s12", 32, steps]


def small_vit(steps: int) -> Command:
    return [PYTHON, PROGRAMS / "timm_steps.py", "test_vit", 64, steps]


def t5(batch: object, samples: int, *steps: int) -> Command:
    return [PYTHON, PROGRAMS / "t5_trainer.py", batch, samples, *steps]


def lightning_demo(batch: object, steps: int) -> Command:
    return [PYTHON, PROGRAMS / "lightning_demo.py", batch, steps]


def trace(rig: Rig, steps: int) -> Path:
    folder = rig.folder / f"trace-{steps}"
    if not folder.exists():
        rig.run(*rig.on_card(rig.bsguard, "run", "--trace", folder, "--", *poolformer(steps)))
    return folder


def neox_config(rig: Rig, layers: int) -> Path:
    folder = rig.folder / f"config-{layers}"
    folder.mkdir(exist_ok=True)
    widths = {"hidden_size": 4096, "intermediate_size": 16384, "num_attention_heads": 32}
    config = {"model_type": "gpt_neox", "num_hidden_layers": layers, "dtype": "bfloat16", **widths}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def neox_stub(rig: Rig, layers: int) -> Path:
    folder = rig.folder / f"stub-{layers}"
    if not folder.exists():
        rig.run(PYTHON, "-m", "bsguard.stub_model", neox_config(rig, layers), folder)
    return folder


def groups(rig: Rig, count: int) -> Path:
    """A folder of ledgers with so many quotas, of which the first is g0."""
    folder = rig.folder / f"groups-{count}"
    for number in range(0 if folder.exists() else count):
        rig.run(rig.bsguard, "quota", "set", f"g{number}", "30G", "--dir", folder)
    return folder


def crowd(rig: Rig, count: int) -> None:
    """So many guarded jobs in one group, which hold a little of the card while a case is timed."""
    env = {**os.environ, **rig.simulator, "BSSIM_CONTEXT": "0", "BSGUARD_OVERHEAD": "0"}
    env |= {"BSGUARD_LOG_LEVEL": "quiet"}
    env |= {"LD_PRELOAD": str(rig.build / "libbsguard.so"), "BSGUARD_JOB": "crowd"}
    rig.until_timed.enter_context(Bench(rig.build, rig.folder).group(env, count + 1))


def empty_suite(rig: Rig, count: int) -> Path:
    path = rig.folder / f"test_empty_{count}.py"
    path.write_text("".join(f"def test_{number}(): pass\n" for number in range(count)))
    return path


def pytest(rig: Rig, *words: object) -> Command:
    """PyTorch's environment may have no pytest, so it borrows one, which is pure Python."""
    path = f"PYTHONPATH={rig.build / 'python'}:{os.environ.get('PYTEST_FOLDER', '')}"
    alone = ["PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", PYTHON, "-m", "pytest", "-c", os.devnull]
    return ["env", path, *alone, "-q", "-p", "no:cacheprovider", *words]
