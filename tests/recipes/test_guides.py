"""What the README and the guides show a PyTorch program printing, it prints."""

import json

import guides
import pytest
from finding import in_own_network
from offline import LLAMA_8B, PROGRAMS, WORDS, offline_env, run_offline, write_texts
from suites import PLUGIN, suite_env

pytestmark = pytest.mark.sim_only("the output shown is the simulator's")

# Quicker tests cover these: test_planning.py, and for the plugin tests/torch/test_python.py.
SLOW = ["README.md", "docs/sweep.md", "docs/python.md"]
PAGES = [
    pytest.param(page, marks=[pytest.mark.slow] if page in SLOW else [])
    for page in guides.PAGES
    if any(command.shows_pytorch for command in guides.commands(page))
]


def make_the_readmes_model(gpu, python):
    run_offline(gpu, python, PROGRAMS / "make_llama.py", "config", WORDS, "wide")
    (gpu.folder / "config/config.json").write_text(json.dumps(LLAMA_8B))
    run_offline(gpu, python, "-m", "bsguard.stub_model", "config", "llama-8b")
    write_texts(gpu.folder / "data", 10_000, 1024)


@pytest.mark.parametrize("page", PAGES)
def test_the_output_is_as_shown(gpu, torch_python, page):
    guides.copy_examples(gpu.folder)
    if page == "README.md":
        make_the_readmes_model(gpu, torch_python)
    borrowed = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH={suite_env(gpu)['PYTHONPATH']}"
    guides.write_program(
        gpu.folder / "bin/pytest", f'{borrowed} exec python -m pytest {" ".join(PLUGIN)} "$@"'
    )
    chosen = [command for command in guides.runnable(page) if command.shown]
    path = f'PATH="$PWD/bin:{gpu.build}:$(dirname {torch_python}):$PATH"\n'
    env = {**offline_env(gpu), "PYTEST_XDIST_WORKER": None}
    in_own_network(gpu, "sh", "-c", path + guides.script(chosen), **env)
    for result in guides.results(gpu.folder, chosen):
        guides.check(*result)
