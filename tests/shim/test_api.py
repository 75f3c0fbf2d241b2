"""The calls of include/bsguard.h, from C and through ctypes."""

import json
import shutil
import subprocess

import pytest
from driver_api import MIB, OUT_OF_MEMORY, c_uint64, ctypes
from harness import ROOT

OK, ABSENT, NO_DEVICE, INVALID = range(4)
CALLS = ["log", "reset", "step", "tighten", "restore", "inject", "clear", "get_injected"]
CALLS += ["temporary", "lift", "add", "get_faults", "remove"]
BUILDS = ["opt_in", "stacks/opt_in-no-pie"]


def results(process):
    assert process.returncode == 0, process.stderr
    lines = (line.split() for line in process.stdout.splitlines())
    return {name: [*map(int, rest)] if rest[1:] else int(rest[0]) for name, *rest in lines}


@pytest.mark.parametrize("build_name", BUILDS)
def test_each_call_does_its_work(gpu, build_name):
    process = gpu.run(gpu.program(build_name), BSGUARD_LIMIT="100M")
    seen = results(process)
    assert [seen[call] for call in CALLS] == [OK] * len(CALLS)
    assert seen["before"] == [NO_DEVICE, *[7] * 5]
    assert seen["used"] == [OK, *(n * MIB for n in (3, 23, 4, 24, 100))]
    assert seen["tightened"] == [OK, *(n * MIB for n in (3, 3, 4, 4, 8))]
    assert (seen["over"], seen["on_the_limit"], seen["restored"]) == (OUT_OF_MEMORY, 0, 0)
    assert (seen["first"], seen["second"], seen["injected"]) == (0, OUT_OF_MEMORY, 1)
    assert (seen["bad_rule"], seen["null_output"]) == (INVALID, INVALID)
    assert (seen["no_such_device"], seen["errno_kept"]) == (NO_DEVICE, 1)
    assert "at 'nht=1'" in process.stderr
    assert [seen[name] for name in ["over_temporary", "third", "fourth"]] == [OUT_OF_MEMORY] * 3
    invalid = ["zero_limit", "bad_added", "empty_added", "remove_again"]
    assert [seen[name] for name in invalid] == [INVALID] * 4
    assert (seen["impossible_device"], seen["cause_length"]) == (NO_DEVICE, 7)
    assert "evry" not in process.stderr and "there is no rule" in process.stderr
    assert (seen["faults"], seen["counts"]) == ([1, 2], [OK, 5, 2, 0, 3])
    assert (
        "bsguard: after %s warm-up second line: device 0 requested 3 MiB (peak 23 MiB), "
        "footprint 4 MiB (peak 24 MiB); host " in process.stderr
    )


@pytest.mark.parametrize("build_name", BUILDS)
def test_with_no_shim_each_call_does_nothing_and_says_so(gpu, build_name):
    process = gpu.run(gpu.program(build_name), guarded=False)
    seen = results(process)
    assert [seen[call] for call in CALLS] == [ABSENT] * len(CALLS)
    assert seen["used"] == [ABSENT, *[7] * 5]
    assert (seen["over"], seen["second"], seen["injected"], process.stderr) == (0, 0, 7, "")


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_the_header_is_clean_in_strict_c_and_cpp(tmp_path, compiler):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    source = "#include <bsguard.h>\nint main(void) { return bsguard_mark_step(); }\n"
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror", f"-I{ROOT}/include"]
    subprocess.run(
        [*compiler, *flags, "-", "-o", tmp_path / "a"], input=source.encode(), check=True
    )
    assert subprocess.run([tmp_path / "a"]).returncode == ABSENT


def test_a_program_can_neither_loosen_its_limit_nor_clear_the_variables_rules(gpu):
    def program(cuda):
        shim = ctypes.CDLL(None)
        cuda.start()
        assert shim.bsguard_tighten_limit(0, ctypes.c_uint64(1000 * MIB)) == 0
        assert cuda.linear(200 * MIB)[0] == OUT_OF_MEMORY
        assert shim.bsguard_inject(b"nth=50") == shim.bsguard_inject(None) == 0
        assert cuda.linear(MIB)[0] == OUT_OF_MEMORY
        assert cuda.linear(MIB)[0] == 0

    result = gpu.call(program, BSGUARD_LIMIT="100M", BSGUARD_INJECT="nth=2")
    assert "'nth=50' never fired" in result.stderr


def test_inject_replaces_only_its_own_rules_and_keeps_their_count(gpu):
    def program(cuda):
        shim, count, added = ctypes.CDLL(None), c_uint64(), c_uint64()

        def injected():
            assert shim.bsguard_get_injected(ctypes.byref(count)) == 0
            return count.value

        cuda.start()
        assert shim.bsguard_add_rules(b"min-size=8M", ctypes.byref(added), None, 0) == 0
        assert shim.bsguard_inject(b"from=1") == 0
        assert (cuda.linear(MIB)[0], injected()) == (OUT_OF_MEMORY, 1)
        assert shim.bsguard_inject(None) == shim.bsguard_inject(b"") == 0
        assert (cuda.linear(MIB)[0], cuda.linear(8 * MIB)[0], injected()) == (0, OUT_OF_MEMORY, 1)
        assert (shim.bsguard_inject(b"nth=9"), injected()) == (0, 0)

    assert gpu.call(program).stderr.count("never fired") == 1


def test_labels_and_steps_reach_the_trace(gpu):
    gpu.run(gpu.program("opt_in"), BSGUARD_TRACE="t")
    events = json.loads(gpu.bsguard("report", "t", "--perfetto", "-").stdout)["traceEvents"]
    marks = [event["name"] for event in events if event["ph"] == "i" and "args" not in event]
    assert marks == ["after %s warm-up?second line", "step"]
