"""bsguard torture, on a program with planted bugs and on the bundled workloads."""

import json
import signal
import xml.etree.ElementTree as ET

import pytest
from harness import MIB, wait_until
from pacing import TIMEOUT

MODES = "once", "persistent", "squeeze"


def torture(gpu, *stages, flags=(), **env):
    program = [gpu.program("planted"), *stages]
    return gpu.bsguard_json("torture", *gpu.sim_flags(), *flags, "--", *program, **env)


def start_replay(gpu, case):
    return gpu.start("sh", "-c", f"exec {case['replay']}", env=gpu.base_env())


def replay_20_times(gpu, case, **env):
    return [
        gpu.finish(gpu.start("sh", "-c", case["replay"], env=gpu.base_env(**env)))
        for _ in range(20)
    ]


def verdicts(result):
    return [(case["function"], case["mode"], case["verdict"]) for case in result["cases"]]


@pytest.mark.parametrize(
    "bug, killer", [("unchecked_result", signal.SIGSEGV), ("host_double_free", signal.SIGABRT)]
)
def test_a_crash_is_found_named_and_replayed(gpu, bug, killer):
    process, result = torture(gpu, "careful", bug, flags=["--parallel", 2])
    assert process.returncode == 1
    assert verdicts(result) == [
        *[("careful", mode, "clean-exit") for mode in MODES] * 2,
        *[(bug, mode, "crash") for mode in MODES],
    ]
    case = result["cases"][6]
    assert case["signal"] == killer and case["file"].endswith("planted.c")
    assert case["stack"][0].startswith(f"{bug} (") and case["stack"][1].startswith("main (")
    assert [run.returncode for run in replay_20_times(gpu, case)] == [128 + killer] * 20


def test_a_hang_is_found_named_and_replayed(gpu, clock):
    process, result = torture(gpu, "waits_for_ever", flags=TIMEOUT, **clock.env())
    assert process.returncode == 1
    assert verdicts(result) == [("waits_for_ever", m, "hang") for m in MODES]
    for _ in range(20):
        replay = start_replay(gpu, result["cases"][0])
        assert replay.stdout.readline() == "waiting for memory\n"
        replay.terminate()
        assert gpu.finish(replay).returncode == 128 + signal.SIGTERM


def replayed_reports(gpu, case):
    for i in range(20):
        gpu.finish(gpu.start("sh", "-c", case["replay"], env=gpu.base_env(BSGUARD_TRACE=f"t{i}")))
        yield gpu.bsguard_json("report", f"t{i}")[1]


def test_a_leak_is_found_named_and_replayed_though_the_clean_run_keeps_more(gpu):
    process, result = torture(gpu, "forgets_to_free", "keeps_a_cache", flags=["--mode", "once"])
    assert process.returncode == 0
    assert [case["leaked_bytes"] for case in result["cases"]] == [0, 10 * MIB, 0]
    case = result["cases"][1]
    assert case["verdict"] == "clean-exit"
    assert [(x["function"], x["bytes"]) for x in case["leaks"]] == [("forgets_to_free", 10 * MIB)]
    assert [r["exit"]["requested_bytes"] for r in replayed_reports(gpu, case)] == [10 * MIB] * 20


def test_a_double_free_of_device_memory_is_found_named_and_replayed(gpu):
    process, result = torture(gpu, "device_double_free", flags=["--mode", "once", "--strict"])
    assert process.returncode == 1
    sound, case = result["cases"]
    assert not sound["bad_frees"]
    assert [(x["function"], x["count"]) for x in case["bad_frees"]] == [("device_double_free", 1)]
    assert [len(report["bad_frees"]) for report in replayed_reports(gpu, case)] == [1] * 20


def test_a_persistent_fault_also_fails_a_retry_from_another_line(gpu):
    process, result = torture(gpu, "retries")
    assert process.returncode == 0
    assert verdicts(result) == [
        ("retries", "once", "survived"),
        ("retries", "persistent", "clean-exit"),
        ("retries", "squeeze", "survived"),
    ]
    assert verdicts(torture(gpu, "retries", flags=["--mode", "both"])[1]) == verdicts(result)[:2]


@pytest.mark.parametrize(
    "stage, verdict, code",
    [("evicts_enough", "survived", 0), ("evicts_too_little", "clean-exit", 3)],
)
def test_under_a_squeeze_a_retry_succeeds_if_enough_was_freed(gpu, stage, verdict, code):
    _, result = torture(gpu, stage)
    cases = {(case["bytes"] // MIB, case["mode"]): case for case in result["cases"]}
    assert [cases[32, mode]["verdict"] for mode in MODES] == ["survived", "clean-exit", verdict]
    assert [run.returncode for run in replay_20_times(gpu, cases[32, "squeeze"])] == [code] * 20
    assert [cases[8, mode]["nth"] for mode in MODES] == [1, 1, 8]  # where most is held


@pytest.mark.parametrize("ranks, rule", [("0 1", "rank=1,site="), ("", "site=")])
def test_a_squeeze_meets_one_rank(gpu, ranks, rule):
    script = 'for r in ${1:-0 0}; do RANK=$r "$0" retries || exit; done'
    _, result = gpu.bsguard_json(
        "torture", *gpu.sim_flags(), "--", "sh", "-c", script, gpu.program("planted"), ranks
    )
    once, _, squeeze = result["cases"]
    assert squeeze["rule"].removeprefix("device=0,").startswith(rule)
    assert (once["injected"], squeeze["injected"]) == (2, 3 if ranks else 6)


def test_each_allocation_fails_every_request_in_turn(gpu):
    _, result = torture(gpu, "careful", "retries", flags=["--each", "allocation", "--mode", "once"])
    assert [case["bytes"] // MIB for case in result["cases"]] == [2, 4, 8, 8, 8]
    assert len({case["rule"] for case in result["cases"]}) == 5
    assert [case["injected"] for case in result["cases"]] == [1] * 5


@pytest.mark.parametrize("workload", ["mlp", "transformer", "convnet"])
def test_a_bundled_workload_comes_out_clean(gpu, workload):
    small = [] if workload == "convnet" else ["--layers", 1]
    process, result = gpu.bsguard_json(
        *["torture", *gpu.sim_flags(), "--strict", "--parallel", 2, "--"],
        *[gpu.build / "workloads" / workload, "--steps", 1, "--batch", 2, *small],
    )
    assert process.returncode == 0
    assert result["sites"] > 5
    assert {case["verdict"] for case in result["cases"]} <= {"clean-exit", "survived"}


def test_a_site_that_a_later_run_never_meets_is_not_reached(gpu):
    process, result = torture(gpu, "first_run_only", flags=["--junit", "out.xml"])
    assert process.returncode == 1
    assert result["verdicts"]["not-reached"] == len(result["cases"]) == 6
    assert any("tested nothing" in warning for warning in result["warnings"])
    assert len(ET.parse(gpu.folder / "out.xml").findall(".//skipped")) == 6


def test_a_replay_line_keeps_awkward_arguments_and_every_setting(gpu):
    words = ["it's", 'a "b"', "$HOME `id`", "", "*", "<x>&\x1b\uffff", "two\nlines"]
    script = 'printf "%s|" "$@" "$BSGUARD_LIMIT"; "$0" unchecked_result; exit $?'
    process, result = gpu.bsguard_json(
        *["torture", *gpu.sim_flags(), "--inject", "min-size=9G", "--junit", "out.xml", "--"],
        *["sh", "-c", script, gpu.program("planted"), *words],
        BSGUARD_LIMIT="0=2 GB",
    )
    case = result["cases"][0]
    assert (process.returncode, case["verdict"], case["exit_code"]) == (1, "crash", 139)
    replay = gpu.finish(start_replay(gpu, case))
    assert (replay.returncode, replay.stdout) == (139, "|".join([*words, "0=2 GB", ""]))
    assert case["rule"].endswith(";min-size=9G")
    assert "<x>&" in ET.parse(gpu.folder / "out.xml").find(".//failure").text


def test_an_error_that_asan_catches_is_a_crash(gpu):
    if "not found" in gpu.run("ldd", gpu.program("stacks/planted-asan"), guarded=False).stdout:
        pytest.skip("libasan is not installed")
    _, result = gpu.bsguard_json(
        *["torture", *gpu.sim_flags(), "--mode", "once", "--"],
        *[gpu.program("stacks/planted-asan"), "host_double_free"],
        ASAN_OPTIONS="protect_shadow_gap=0:detect_leaks=0",  # a real driver needs both
    )
    assert verdicts(result) == [("host_double_free", "once", "crash")]


def test_a_crash_that_a_launcher_hides_is_noted(gpu):
    launcher = ["sh", "-c", '"$0" careful unchecked_result || exit 1', gpu.program("planted")]
    _, result = gpu.bsguard_json("torture", *gpu.sim_flags(), "--mode", "once", "--", *launcher)
    assert result["verdicts"]["clean-exit"] == 3
    assert [case["abrupt_end"] for case in result["cases"]] == [False, False, True]


def test_text_and_junit_show_each_finding(gpu):
    stages = "careful", "unchecked_result", "forgets_to_free"
    result = gpu.bsguard(
        "torture", *gpu.sim_flags(), "--junit", "out.xml", "--", gpu.program("planted"), *stages
    )
    assert result.stdout.count("replay: ") == 2
    assert "crash: the program was killed by SIGSEGV" in result.stdout
    assert "in unchecked_result (" in result.stdout and "leak: 10 MiB" in result.stdout
    assert "15 cases at 5 sites: 0 survived, 12 clean-exit, 3 crash, 0 hang" in result.stdout
    suite = ET.parse(gpu.folder / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("15", "3")
    failed = [case for case in suite if case.find("failure") is not None]
    assert [case.get("name").split()[0] for case in failed] == ["unchecked_result"] * 3
    assert "replay: " in failed[0].find("failure").text


def test_parallel_cases_run_side_by_side(gpu):
    # No case can go on until all four have begun.
    script = """case $BSGUARD_INJECT in site*)
        touch began-$$; until [ $(ls began-* | wc -l) = 4 ]; do sleep 0.05; done; esac
        exec "$0" careful"""
    _, result = gpu.bsguard_json(
        *["torture", *gpu.sim_flags(), "--parallel", 4, "--mode", "both", "--timeout", 60, "--"],
        *["sh", "-c", script, gpu.program("planted")],
    )
    assert result["verdicts"]["clean-exit"] == 4


@pytest.mark.parametrize("first", [":", '"$0" retries'], ids=["before_the_fault", "after_it"])
def test_cases_that_get_in_each_others_way_run_again_alone(gpu, first):
    # The first case keeps the "port" until the second has failed to get it.
    script = """case $BSGUARD_INJECT in site*)
        eval "$1"
        mkdir port || { touch clashed; [ "$1" = : ] || echo Address already in use; exit 9; }
        until [ -e clashed ]; do sleep 0.05; done; trap "rmdir port" EXIT; esac
        "$0" retries"""
    _, result = gpu.bsguard_json(
        *["torture", *gpu.sim_flags(), "--parallel", 2, "--timeout", 60, "--"],
        *["sh", "-c", script, gpu.program("planted"), first],
    )
    assert (gpu.folder / "clashed").exists()
    assert [case["verdict"] for case in result["cases"]] == ["survived", "clean-exit", "survived"]
    assert not any("never reached" in warning for warning in result["warnings"])


def test_traces_are_kept_only_on_request_and_never_mixed(gpu):
    scratch = gpu.folder / "tmp"
    scratch.mkdir()
    torture(gpu, "retries", TMPDIR=scratch)
    assert not list(scratch.iterdir()) and not list(gpu.ledgers.iterdir())
    torture(gpu, "retries", flags=["--trace", "kept"])
    assert gpu.bsguard_json("report", "kept/case-2")[1]["injected"] == 2
    process, result = torture(gpu, "retries", flags=["--trace", "kept"])
    assert process.returncode == 125 and "earlier torture" in result["error"]


def test_an_interrupt_reports_the_finished_cases(gpu):
    process = gpu.start(
        *[gpu.build / "bsguard", "torture", *gpu.sim_flags(), "--timeout", 200, "--trace", "t"],
        *["--json", "-", "--", gpu.program("planted"), "careful", "waits_for_ever"],
        env=gpu.base_env(),
    )
    wait_until((gpu.folder / "t/case-7").exists)
    process.terminate()
    result = json.loads(gpu.finish(process).stdout)
    assert process.returncode == -signal.SIGTERM
    assert (result["complete"], len(result["cases"])) == (False, 6)


@pytest.mark.parametrize(
    "arguments, code, cause",
    [
        (["--", "sh", "-c", "echo broken; exit 4"], 125, "| broken"),
        (["--", "true"], 125, "no process attached"),
        (["--timeout", "0.2", "--", "sleep", "100"], 125, "did not finish"),
        (["--", "./missing"], 127, "cannot run"),
        (["--each", "call", "--", "true"], 125, "allocation"),
        (["--junit", "no/such.xml", "--", "true"], 125, "--junit: cannot write"),
        ([], 125, "no command"),
    ],
)
def test_a_run_that_can_show_nothing_is_an_error(gpu, arguments, code, cause):
    result = gpu.bsguard("torture", *gpu.sim_flags(), *arguments)
    assert (result.returncode, result.stdout) == (code, "")
    assert cause in result.stderr
