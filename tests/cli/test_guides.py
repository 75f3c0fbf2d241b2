"""Every command of the README and the guides runs, with a bundled workload for the program.

tests/recipes/test_guides.py runs those that show a PyTorch program's output with that program.
"""

import grp
import os
import re
import sys

import guides
import pytest
from harness import ROOT

pytestmark = pytest.mark.sim_only("the output shown is the simulator's")

# Stands in for any training command, and takes its size from wherever the guides put it.
TRAINER = """
size=${{BATCH:-8}}
while [ $# -gt 0 ]; do
    case $1 in
    --batch-size | --per_device_train_batch_size) size=$2 ;;
    --length | --max_length) size=$(($2 / 64)) ;;
    --config) size=$(cat "$2") ;;
    esac
    shift
done
exec {build}/workloads/mlp --layers 1 --inputs 1000000 --width 16 --steps 14 --batch "$size"
"""


@pytest.fixture
def env(gpu):
    """The simulator stands in for a real card too, where a command has no --sim."""
    for name in "train", "bin/python", "bin/torchrun", "bin/pytest":
        guides.write_program(gpu.folder / name, TRAINER.format(build=gpu.build))
    guides.write_program(gpu.folder / "bin/srun", 'shift; exec "$@"')
    (gpu.folder / "run.yaml").write_text("{batch}")
    return gpu.env(
        guarded=False,
        BSGUARD_OVERHEAD=None,
        PATH=f"{gpu.folder}/bin:{gpu.build}:/usr/bin:/bin",
        LD_LIBRARY_PATH=f"{gpu.build}:{gpu.env()['LD_LIBRARY_PATH']}",
        PYTHONPATH=gpu.build / "python",
        TMPDIR=gpu.folder,
    )


@pytest.mark.parametrize("page", guides.PAGES)
def test_the_commands_run(gpu, env, page):
    chosen = guides.runnable(page)
    script = guides.script(chosen).replace("/var/tmp/", f"{gpu.ledgers}/")
    script = script.replace("--share lab", f"--share {grp.getgrgid(os.getgid()).gr_name}")
    gpu.finish(gpu.start("sh", "-c", script, env=env))
    for command, code, printed in guides.results(gpu.folder, chosen):
        assert "no process attached" not in printed, command.line
        if command.shows_pytorch:
            assert code in (0, command.code), f"{command.line}\n{printed}"
        else:
            guides.check(command, code, printed)


def test_the_search_from_python_runs(gpu, env):
    (example,) = (code for code in guides.blocks("docs/python.md", "python") if ".find(" in code)
    result = gpu.finish(gpu.start(sys.executable, "-c", example, env=env))
    assert re.fullmatch(r"\d+ \[\]\n", result.stdout), result.stderr


@pytest.mark.parametrize("page", [page for page in guides.PAGES if page != "docs/planning.md"])
def test_the_page_opens_with_a_command_and_its_output(page):
    assert re.search(r"^```(.*)", (ROOT / page).read_text(), re.M)[1] == "console"


def test_the_make_targets_exist():
    rules = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("mk/*.mk")])
    targets = re.findall(r"^([a-z0-9-]+):", rules, re.M)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = page.read_text()
        named = re.findall(r"(?:^|`|sudo )make ([a-z][a-z0-9-]+)(?=`|  |$)", text, re.M)
        assert set(named + re.findall(r"`((?:bench|check)-[a-z0-9-]+)`", text)) <= set(targets)


@pytest.mark.parametrize("printed", ["one 1\n", "two\nthree\n", "one 1\nthree\nfour\n"])
def test_other_output_than_is_shown_is_noticed(printed):
    command = guides.Command("true", ["one ...", "...", "three"])
    guides.check(command, 0, "one 1\ntwo\nthree\n")
    with pytest.raises(AssertionError):
        guides.check(command, 0, printed)
