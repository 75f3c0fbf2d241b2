"""What a search says once its trials are over."""

import re

import pytest
from finding import EXACT, last_line

pytestmark = pytest.mark.sim_only("needs a card of a known size")

CARD = ["--sim", "1G", "--headroom", 0]
HIDES_ITS_EDGE = "$T sample=32 fixed=$(({batch} > 777 ? 2000 : 8))"
ENDINGS = {
    "many trials": (CARD, HIDES_ITS_EDGE, 0, "Use batch 777 .* 778 did not fit"),
    "advice and risks": (
        [*EXACT, "--global-batch", 256],
        "$T cache=8 if_one=2",
        0,
        r"Use batch \d+ .* may not last",
    ),
    "nothing fits": (CARD, "seq 100; $T fixed=4000", 1, "nothing fits"),
    "an error": (CARD, "seq 100; echo 'KeyError: lr'; exit 3", 125, "no size .*KeyError: lr$"),
}


@pytest.mark.parametrize("flags, script, code, words", ENDINGS.values(), ids=ENDINGS)
def test_at_most_fifteen_lines_follow_and_the_last_is_the_answer(find, flags, script, code, words):
    result = find.run(*flags, *find.shell(f": {{batch}}; {script}"))
    ending = result.stderr.rpartition(" spent\n")[2] + result.stdout
    assert result.returncode == code and len(ending.splitlines()) <= 15, ending
    assert re.match(f"bsguard: {words}", last_line(result.stderr))


def test_a_failure_to_fetch_transformers_kernels_names_the_variable(find):
    error = "ValueError: Kernel repository 'kernels-community/rotary' could not verify publisher"
    messages = find.fails(*find.shell(f'echo "{error}"; exit 1'))
    assert "set USE_HUB_KERNELS=NO, for the real run too" in last_line(messages)
