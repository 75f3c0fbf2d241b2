"""The README's commands do what it says, and the pages' links lead somewhere."""

import re
import subprocess

import pytest
from harness import ROOT

README = (ROOT / "README.md").read_text()
pytestmark = pytest.mark.sim_only("the README's figures are the simulator's")


def block_after(words):
    return re.search(r"```\w+\n(.*?)```", README[README.index(words) :], re.S)[1].splitlines()


def shell(gpu, line, **env):
    env = gpu.env(guarded=False, BSGUARD_OVERHEAD=None, **env)
    return gpu.finish(gpu.start("sh", "-ec", line, env=env))


def test_the_make_commands_exist(gpu):
    targets = re.findall(
        r"^([a-z-]+):.*##", "".join(p.read_text() for p in ROOT.glob("mk/*.mk")), re.M
    )
    commands = [line.split()[1] for line in block_after("On Debian")]
    assert commands == ["demo", "check"] and set(commands) <= set(targets)


@pytest.mark.parametrize("page", ["README.md", "docs/sweep.md"])
def test_the_search_prints_what_is_shown(gpu, tmp_path, page):
    text = (ROOT / page).read_text()
    command, *shown = re.search(r"```console\n\$ (.*?)```", text, re.S)[1].splitlines()
    (tmp_path / "build").symlink_to(gpu.build)
    result = shell(gpu, f"{command} 2>&1", BSSIM_DIR=None)
    # How many steps a trial gets through before it is stopped is a matter of timing.
    steps = r"(?<=GiB) +\d+.*|(?<=\): it ).*(?=, and \d)"
    printed = re.sub(steps, "", result.stdout).splitlines()
    assert all(line == "..." or re.sub(steps, "", line) in printed for line in shown), printed
    assert result.returncode == 0 and printed[-1] == re.sub(steps, "", shown[-1])


def test_each_example_runs(gpu, tmp_path):
    """A bundled workload stands in for ./train and for python train.py."""
    workload = f"{gpu.build}/workloads/mlp --steps 20 --layers 1"
    for name, script in [
        ("train", f"exec {workload}"),
        ("python", f'exec {workload} --batch "$3"'),
    ]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    places = dict(
        PATH=f"{tmp_path}:{gpu.build}:/usr/bin:/bin",
        LD_LIBRARY_PATH=f"{gpu.build}/sim:{gpu.build}:{gpu.env()['LD_LIBRARY_PATH']}",
        TMPDIR=tmp_path,
    )
    lines = [line for line in block_after("## Using it") if line]
    assert len(lines) > 8
    for line in lines:
        for command in re.sub(r"# (?!then:).*", "", line).split("# then:"):
            result = shell(gpu, command, **places)
            assert result.returncode == ("--inject" in command), (command, result.stderr)
            assert "no process attached" not in result.stderr


def test_the_run_counts_are_those_of_the_recorded_curves(build):
    claim = re.search(r"a mean of ([\d.]+) runs.*?bisecting\s+takes (\d+)", README, re.S)
    curves = "bench/search/curves/fresh"
    table = subprocess.check_output([build / "bench/search-runs", curves], cwd=ROOT, text=True)
    (row,) = (line.split() for line in table.splitlines() if line.startswith(curves))
    searches, mean, baseline = int(row[1]), float(row[2]), float(row[6])
    assert searches == 20 and abs(mean - float(claim[1])) <= 0.051
    assert round(baseline) == int(claim[2])


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, (page.name, anchor)


def test_the_guides_estimate_prints_what_is_shown(gpu):
    guide = (ROOT / "docs/planning.md").read_text()
    command, *shown = re.search(r"```console\n\$ (.*?)```", guide, re.S)[1].splitlines()
    result = shell(gpu, f"{gpu.build}/{command} 2>&1")
    printed = result.stdout.splitlines()
    assert len(shown) > 3 and all(line == "..." or line in printed for line in shown), printed
