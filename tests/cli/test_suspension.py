"""Time for which a search or a torture run is suspended is not held against the program."""

import contextlib
import json
import os
import signal
import time

import pytest
from finding import EDGE, EXACT, Finder, only, processes_with
from harness import wait_until

TIMEOUT = 4
# The first run waits to be let go, and then needs a moment more.
GATE = "touch started; until [ -e go ]; do sleep 0.05; done; sleep 0.2"


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def outlast_the_timeout(gpu, process, everything):
    wait_until((gpu.folder / "started").exists)
    # The reaper and the shell have the test's own folder among their arguments.
    pids = [process.pid, *(processes_with(str(gpu.folder)) if everything else [])]
    send(pids, signal.SIGSTOP)
    try:
        time.sleep(TIMEOUT + 0.5)
        (gpu.folder / "go").touch()
    finally:
        send(pids, signal.SIGCONT)
    result = gpu.finish(process)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    "everything, flags", [(False, []), (True, []), (True, ["--launcher", "env"])]
)
def test_a_suspended_trial_does_not_time_out(gpu, everything, flags):
    find = Finder(gpu)
    flags = [*flags, *EXACT, *only(EDGE), "--timeout", f"{TIMEOUT}s", "--json", "-"]
    process = find.start(*flags, *find.shell(f"{GATE}; $T steps=0"), gpu.folder)
    report = outlast_the_timeout(gpu, process, everything)
    assert [trial["verdict"] for trial in report["trials"]] == ["fits"]


def test_a_suspended_torture_run_does_not_time_out(gpu):
    flags = [*gpu.sim_flags(), "--mode", "once", "--timeout", f"{TIMEOUT}s", "--json", "-"]
    program = ["sh", "-c", f'{GATE}; exec "$0" careful', gpu.program("planted")]
    argv = [gpu.build / "bsguard", "torture", *flags, "--", *program]
    report = outlast_the_timeout(gpu, gpu.start(*argv, env=gpu.base_env()), everything=False)
    assert {case["verdict"] for case in report["cases"]} == {"clean-exit"}
