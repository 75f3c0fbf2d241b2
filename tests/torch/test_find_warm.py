"""Trials of real PyTorch start warm. tests/recipes/test_warm.py compares them with cold ones."""

import textwrap
from pathlib import Path

import pytest
from finding import processes_with

TRAINING = """
def train(batch):
    layers = [torch.nn.Linear(n, n + 300) for n in range(1000, 2500, 300)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    while True:
        model(torch.empty(256 * batch, 1000, device="cuda")).sum().backward()
        optimizer.step()
"""


@pytest.fixture
def search(gpu, torch_python):
    def run(top, bottom="train(int(sys.argv[1]))", **modules):
        for name, text in {
            "train": f"import os, sys\n{top}\n{TRAINING}\n{bottom}",
            **modules,
        }.items():
            (gpu.folder / f"{name}.py").write_text(textwrap.dedent(text))
        script = gpu.folder / "train.py"
        flags = [*gpu.sim_flags(), "--limit", "2G", "--multiple-of", 16, "--confirm-steps", 20]
        result, report = gpu.bsguard_json(
            "find", *flags, "--", torch_python, script, "{batch}", TMPDIR=gpu.folder
        )
        assert report["batch"] and not processes_with(str(script)), result.stderr
        warm = next(trial for trial in report["trials"][::-1] if trial["batch"] == report["batch"])
        assert {trial["start"] for trial in report["trials"][1:]} == {"warm"}, result.stderr
        return Path(warm["log"]).read_text(), (
            Path(report["output_dir"]) / "warm-parent.log"
        ).read_text()

    return run


@pytest.mark.parametrize(
    "setting, backend",
    [("expandable_segments:True", "native"), ("backend:cudaMallocAsync", "cudaMallocAsync")],
)
def test_the_allocator_that_a_script_chooses_before_importing(search, setting, backend):
    log, refused = search(
        f"os.environ['PYTORCH_CUDA_ALLOC_CONF'] = {setting!r}\n"
        "was_loaded = 'torch' in sys.modules\nimport torch\n"
        "print(was_loaded, torch.cuda.get_allocator_backend(), flush=True)"
    )
    assert f"True {backend}\n" in log and not refused


def test_modules_that_start_cuda_or_openmp_are_left_to_each_trial(search):
    log, refused = search(
        "print('torch' in sys.modules, flush=True)\n"
        "import table, device, torch\ntable.VALUES.exp()",
        device="import torch; DEVICE = 'cuda' if torch.cuda.is_available() else 'cpu'",
        table="import torch; torch.set_num_threads(2); VALUES = torch.ones(1 << 22).sin()",
    )
    assert log.startswith("True\n") and not refused


@pytest.mark.slow
def test_a_worker_that_is_spawned(search):
    log, _ = search(
        "print('torch' in sys.modules, flush=True)\nimport torch\nBATCH = int(sys.argv[1])",
        "def work(rank):\n    train(BATCH)\n"
        "if __name__ == '__main__':\n    torch.multiprocessing.spawn(work)",
    )
    assert log.startswith("True\nFalse\n")


def test_what_is_imported_under_another_default_device_is_left_to_each_trial(search):
    log, _ = search(
        "import torch\nwith torch.device('cuda'):\n"
        "    print('torch.utils.benchmark' in sys.modules, flush=True)\n"
        "    import torch.utils.benchmark"
    )
    assert log.startswith("False\n")


def test_cyclic_garbage_that_holds_tensors_is_freed_no_sooner_than_after_a_cold_start(search):
    """With the imports' objects out of its sight, Python would collect old objects more often."""
    log, _ = search(
        "import gc, torch\nfull = gc.get_stats()[2]['collections']\n"
        "for _ in range(20):\n    kept = [[] for _ in range(10_000)]\n"
        "print('full:', gc.get_stats()[2]['collections'] - full, flush=True)"
    )
    assert log.startswith("full: 0\n")
