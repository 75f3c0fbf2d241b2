"""Every hooked lookup, against NVIDIA's own libcuda, which answers them with no card."""

import json
import re

import pytest
from driver_api import *
from harness import ROOT

SOURCE = (ROOT / "src/shim/base/functions.h").read_text()
HOOKS = {
    symbol: (base, int(version))
    for symbol, base, version in re.findall(r"\bX\((cu\w+), (cu\w+), (\d+),", SOURCE)
}
CALLS = re.findall(r"\bX\((cu\w+),", SOURCE[SOURCE.index("#define DRIVER_CALLS") :])


def look_up(cuda, bases, symbols):
    """Prints the status of each lookup, and the file and symbol of what it gave."""
    import json
    import os

    def place(function):
        info = (ctypes.c_char_p * 4)()
        if not function or not ctypes.CDLL(None).dladdr(function, info):
            return None
        return [os.path.basename(info[0]).decode().split(".")[0], info[2] and info[2].decode()]

    newest = cuda.get("cuDriverGetVersion")
    early = [2000, 2010, 3010, 3020, 4000, 5000, 6000, 7000, 9000, 10000, 10020]
    minors = [major + minor for major in range(11000, 20000, 1000) for minor in range(0, 100, 10)]
    answers = {}
    for version in [v for v in early + minors if v <= newest + 10]:
        for base in bases:
            for flags in (0, 1, 2):
                old, new, status = c_void_p(), c_void_p(), c_int(-1)
                asked = (version, flags)
                results = [
                    cuda.cuGetProcAddress(base.encode(), byref(old), *asked),
                    cuda.cuGetProcAddress_v2(base.encode(), byref(new), *asked, byref(status)),
                    status.value,
                ]
                answers[f"{base} {version} {flags} v1"] = [results, place(old)]
                answers[f"{base} {version} {flags} v2"] = [results, place(new)]
    for symbol in symbols:
        answers[symbol] = [[], place(ctypes.cast(getattr(cuda.library, symbol), c_void_p))]
    print(json.dumps(answers))


@pytest.fixture
def ask(gpu):
    settings = {}
    if gpu.simulated:
        found = list((ROOT / ".deps/libcuda").rglob("libcuda.so.1"))
        if not found:
            pytest.skip("NVIDIA's libcuda is not installed (scripts/setup.sh real)")
        settings["LD_LIBRARY_PATH"] = found[0].parent
    bases = sorted({base for base, _ in HOOKS.values()})

    def answers(symbols, **env):
        result = gpu.call(look_up, bases, symbols, **settings, **env)
        assert result.stderr == ""
        return json.loads(result.stdout)

    return answers


@pytest.mark.parametrize("in_a_trial", [False, True])
def test_each_variant_gets_its_own_hook_and_keeps_its_status(gpu, ask, in_a_trial):
    bare = ask(list(HOOKS), guarded=False)
    guarded = ask(list(HOOKS), BSGUARD_LAUNCHES=gpu.folder if in_a_trial else None)
    assert len(HOOKS) > 70 and guarded.keys() == bare.keys()
    first_hooked = {
        base: min(v for b, v in HOOKS.values() if b == base) for base, _ in HOOKS.values()
    }
    reached = set()
    for question, (results, place) in bare.items():
        name, *version = question.split()
        if place and (not version or int(version[0]) >= first_hooked[name]):
            assert place[0] == "libcuda" and place[1] in HOOKS, f"{question} has no hook"
            reached |= {place[1]} if version else set()
            if in_a_trial or not name.startswith("cuLaunch"):
                place = ["libbsguard", place[1]]
        assert guarded[question] == [results, place], question
    assert reached == set(HOOKS)


def test_the_driver_exports_what_the_shim_calls(ask):
    answers = ask(CALLS, guarded=False)
    assert len(CALLS) > 20 and all(answers[name][1][0] == "libcuda" for name in CALLS)
