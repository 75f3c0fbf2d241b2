"""Warm trials of real PyTorch give the peaks and the answer that cold ones give."""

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
        warm, cold = (trial for trial in report["trials"] if trial["batch"] == report["batch"])
        assert (warm["start"], cold["start"]) == ("warm", "cold"), result.stderr
        assert warm["live_peak_bytes"] == cold["live_peak_bytes"]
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


# Its tensors are the same each time, but some cold runs have less room for them.
UNLUCKY = """
import os, sys
is_cold = "torch" not in sys.modules
import torch
if is_cold and int(sys.argv[1]) > 16 and len(os.listdir("unlucky")) < int(sys.argv[2]):
    os.mkdir(f"unlucky/{os.getpid()}")
    torch.cuda.set_per_process_memory_fraction(0.4)
"""


def test_a_cache_of_another_shape_is_no_disagreement(search):
    search(
        "is_cold = 'torch' not in sys.modules\nimport torch",
        # A stream's cache is of no use to another.
        "with torch.cuda.stream(torch.cuda.Stream()):\n"
        "    torch.empty(is_cold * 64 << 20, dtype=torch.uint8, device='cuda')\n"
        "train(int(sys.argv[1]) if int(sys.argv[1]) <= 32 else 256)",
    )


@pytest.mark.parametrize(
    "times, goes_cold", [(1, False), pytest.param(2, True, marks=pytest.mark.slow)]
)
def test_a_size_that_fails_cold_with_the_same_tensors(gpu, torch_python, times, goes_cold):
    (gpu.folder / "unlucky").mkdir()
    gpu.writes_through = True
    (gpu.folder / "train.py").write_text(f"{UNLUCKY}{TRAINING}train(int(sys.argv[1]))")
    flags = [*gpu.sim_flags(), "--limit", "2G", "--multiple-of", 16, "--confirm-steps", 20]
    result, report = gpu.bsguard_json(
        "find", *flags, "--", torch_python, "train.py", "{batch}", times, TMPDIR=gpu.folder
    )
    assert result.stderr.count("by chance; the cold run counts") == 1, result.stderr
    assert ("Trials start cold" in result.stderr) == goes_cold, result.stderr
    last = [(t["batch"], t["start"], t["verdict"] == "oom") for t in report["trials"][-2:]]
    assert goes_cold or last == [
        (report["batch"] + 16, "cold", True),
        (report["batch"], "cold", False),
    ]
    assert report["trials"][-1]["confirming"]
