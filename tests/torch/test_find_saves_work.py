"""A search does no long work twice, nor at its smallest size."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
CARD = ["--sim", "t4", "--limit", "1G"]

pytestmark = pytest.mark.sim_only("is sized for a small card")


def test_a_table_is_made_once_unless_the_gpu_makes_it(gpu, find, offline, torch_python):
    make = "import datasets, sys; datasets.Dataset.from_dict({'number': range(9)}).save_to_disk"
    offline(torch_python, "-c", f"{make}(sys.argv[1])", gpu.folder / "table")
    stored, calls = sorted((gpu.folder / "table").iterdir()), gpu.folder / "calls"
    calls.touch()
    flags = ["--write-through", calls, "--max-batch", 4, "--confirm-steps", 0]
    report = find.report(
        *CARD, *flags, "--", torch_python, PROGRAMS / "mapped.py", "{batch}", gpu.folder
    )
    assert report["batch"] == 4 and len(report["trials"]) > 1, report["stderr"]
    assert calls.read_text().split() == ["host", *["card"] * len(report["trials"])]
    assert sorted((gpu.folder / "table").iterdir()) == stored


@pytest.mark.parametrize("work", ["infer", pytest.param("train", marks=pytest.mark.slow)])
def test_a_larger_size_waits_to_see_whether_the_program_trains(gpu, find, torch_python, work):
    program = [torch_python, PROGRAMS / "many_batches.py"]
    report = find.report(*CARD, "--within", "10%", "--", *program, "{batch}", work)
    assert report["batch"] > 32 and "end" in report["covered"], report["stderr"]
    assert "batch 2: fits" in report["stderr"]
    assert any(trial["backward_passes"] for trial in report["trials"]) == (work == "train")
    run = [gpu.build / "bsguard", "run", *CARD, "--", *program, report["batch"], work]
    env = gpu.env(guarded=False, TMPDIR=gpu.folder, BSSIM_CONTEXT=0)
    assert gpu.finish(gpu.start(*run, env=env)).returncode == 0
