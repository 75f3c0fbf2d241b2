"""The rules that the simulated driver follows. On a GPU, a failure means that the rule is wrong."""

import re

import pytest
from harness import GIB, ROOT

CASES = {
    name: not prefix
    for source in sorted((ROOT / "tests/programs/simulator").glob("*.c"))
    for prefix, name in re.findall(r"(SIM_)?CASE\(\s*(\w+)\)", source.read_text())
}
NEED_NEWER_HEADERS = ["a_green_context_holds_the_primary_one"]


def check(gpu, case, **card):
    program = gpu.program("simulator_rules")
    listing = gpu.run(program, guarded=False)
    assert listing.returncode == 0, listing.stderr
    if case not in listing.stdout.split():
        assert case in NEED_NEWER_HEADERS and listing.stdout
        pytest.skip("the toolkit's headers are too old for this case")
    result = gpu.run(program, case, guarded=False, **card)
    assert (result.stdout, result.stderr) == ("ok\n", "")


@pytest.mark.sim_only("reads the simulator's own counts")
@pytest.mark.parametrize("case", CASES)
def test_the_simulator_follows_the_rule(gpu, case):
    check(gpu, case, BSSIM_MEMORY=GIB)


@pytest.mark.parametrize("case", [name for name, suits_a_card in CASES.items() if suits_a_card])
def test_a_whole_card_follows_the_rule(gpu, case):
    check(gpu, case, BSSIM_MEMORY=16 * GIB + 12345)
