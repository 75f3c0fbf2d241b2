"""Time for which a search or a torture run is suspended is not held against the program."""

import contextlib
import json
import os
import signal

import pytest
from finding import EDGE, EXACT, Finder, only, processes_with
from harness import is_stopped, wait_until
from pacing import TIMEOUT, TIMEOUT_SECONDS, await_wakes

# The first run waits to be let go.
GATE = "touch started; until [ -e go ]; do sleep 0.02; done"


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def outlast_the_timeout(gpu, clock, process, everything):
    wait_until((gpu.folder / "started").exists)
    # The reaper and the shell have the test's own folder among their arguments.
    pids = [process.pid, *(processes_with(str(gpu.folder)) if everything else [])]
    send(pids, signal.SIGSTOP)
    try:
        wait_until(lambda: is_stopped(process.pid))
        clock.jump(2 * TIMEOUT_SECONDS)
    finally:
        send(pids, signal.SIGCONT)
    # Enough for a trial that had timed out to be ended.
    await_wakes(f"/proc/{process.pid}", 20)
    (gpu.folder / "go").touch()
    result = gpu.finish(process)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    "everything, flags", [(False, []), (True, []), (True, ["--launcher", "env"])]
)
def test_a_suspended_trial_does_not_time_out(gpu, clock, everything, flags):
    find = Finder(gpu)
    flags = [*flags, *EXACT, *only(EDGE), *TIMEOUT, "--json", "-"]
    process = find.start(*flags, *find.shell(f"{GATE}; $T steps=0"), gpu.folder, **clock.env())
    report = outlast_the_timeout(gpu, clock, process, everything)
    assert [trial["verdict"] for trial in report["trials"]] == ["fits"]


def test_a_suspended_torture_run_does_not_time_out(gpu, clock):
    flags = [*gpu.sim_flags(), "--mode", "once", *TIMEOUT, "--json", "-"]
    program = ["sh", "-c", f'{GATE}; exec "$0" careful', gpu.program("planted")]
    argv = [gpu.build / "bsguard", "torture", *flags, "--", *program]
    process = gpu.start(*argv, env=gpu.base_env(**clock.env()))
    report = outlast_the_timeout(gpu, clock, process, everything=False)
    assert {case["verdict"] for case in report["cases"]} == {"clean-exit"}
