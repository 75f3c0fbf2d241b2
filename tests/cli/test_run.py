"""bsguard run, and what all commands share."""

import json
import os
import pty
import signal
import sys

import pytest
from driver_api import *


def hold(cuda, mib, status=0):
    assert cuda.start().linear(mib * MIB)[0] == status


def hold_and_start(cuda, mib, argv):
    import subprocess

    assert cuda.start().linear(mib * MIB)[0] == 0
    sys.exit(subprocess.run(argv).returncode)


@pytest.fixture
def run(gpu):
    def run(*args, **env):
        result, report = gpu.bsguard_json("run", *gpu.sim_flags(), *args, **env)
        assert result.returncode == report["exit_code"], result.stderr
        return report

    return run


def test_the_report_has_the_documented_fields(gpu, run):
    def program(cuda):
        cuda.start().linear(300 * MIB)
        cuda.linear(GIB)
        cuda.linear(2 * MIB)
        print("output stays out of the JSON")
        sys.exit(7)

    report = run("--limit", "1G", "--overhead", "64M", "--inject", "nth=3", *gpu.script(program))
    (device,) = report["devices"]
    assert (report["schema"], report["exit_code"], report["simulated"]) == (1, 7, gpu.simulated)
    assert (report["allocations"], report["refusals"], report["injected"]) == (1, 1, 1)
    assert device["uuid"].startswith("GPU-") and device["overhead_method"] == "configured"
    sizes = [device[key] for key in ["limit_bytes", "peak_bytes", "overhead_bytes"]]
    assert sizes == [GIB, 364 * MIB, 64 * MIB]
    assert ["junk" in warning for warning in report["warnings"]] == [True] * gpu.simulated
    assert not list(gpu.ledgers.iterdir())


def test_the_whole_tree_shares_the_limit(gpu, run):
    child = gpu.script(hold, 600, OUT_OF_MEMORY)
    report = run("--limit", "1G", "--", *gpu.script(hold_and_start, 600, child))
    assert (report["exit_code"], report["refusals"], report["processes"]) == (0, 1, 2)


def test_workers_that_run_in_turn_do_not_add_up(gpu, run):
    report = run("sh", "-c", '"$@" && "$@" && "$@"', "-", *gpu.script(hold, 600))
    assert report["devices"][0]["peak_bytes"] == 600 * MIB
    assert report["devices"][0]["limit_bytes"] is None


def test_a_killed_program_loses_nothing(gpu, run):
    def program(cuda):
        import os

        cuda.start().linear(200 * MIB)
        os.kill(os.getpid(), 9)

    report = run(*gpu.script(program))
    assert (report["exit_code"], report["devices"][0]["peak_bytes"]) == (137, 200 * MIB)


@pytest.mark.parametrize(
    "inner",
    [
        ["{bsguard}", "run", "--limit", "8G"],
        ["{bsguard}", "run", "--limit", "8G", "--job", "other", "--dir", "elsewhere"],
        ["{bsguard}", "run"],
        ["env", "BSGUARD_LIMIT=8G", "BSGUARD_JOB="],
    ],
)
def test_limits_only_tighten(gpu, run, inner):
    inner = [word.format(bsguard=gpu.build / "bsguard") for word in inner]
    child = inner + gpu.script(hold, 600, OUT_OF_MEMORY)
    report = run("--limit", "1G", "--", *gpu.script(hold_and_start, 600, child))
    assert (report["exit_code"], report["refusals"]) == (0, 1)


def test_an_inner_limit_is_for_the_inner_tree_alone(gpu, run):
    inner = [str(gpu.build / "bsguard"), "run", "--limit", "256M"]
    for mib, status in [(256, 0), (258, OUT_OF_MEMORY)]:
        child = inner + gpu.script(hold, mib, status)
        assert run("--limit", "1G", *gpu.script(hold_and_start, 600, child))["exit_code"] == 0


def test_a_flag_does_not_lift_an_inherited_variable(gpu, run):
    report = run("--limit", "8G", *gpu.script(hold, 2048, OUT_OF_MEMORY), BSGUARD_LIMIT="1G")
    assert (report["exit_code"], report["devices"][0]["limit_bytes"]) == (0, GIB)


def test_runs_with_one_job_name_share_the_limit_and_report_apart(gpu, run):
    def holder(cuda):
        cuda.start().linear(600 * MIB)
        print(flush=True)
        input()

    flags = ["--job", "team", "--limit", "1G"]
    argv = [gpu.build / "bsguard", "run", *gpu.sim_flags(), *flags, *gpu.script(holder)]
    assert gpu.start(*argv, env=gpu.base_env()).stdout.readline()
    assert run(*flags, *gpu.script(hold, 600, OUT_OF_MEMORY))["refusals"] == 1
    assert run(*flags, *gpu.script(hold, 100))["devices"][0]["peak_bytes"] == 100 * MIB


def test_a_need_is_met_on_a_card_and_is_the_limit(gpu, run):
    report = run("--need", "1G", "--wait", 0, *gpu.script(hold, 2048, OUT_OF_MEMORY))
    (device,) = report["devices"]
    assert (report["exit_code"], device["limit_bytes"]) == (0, GIB)
    assert report["need"]["cards"] == [device["uuid"]]


def test_it_warns_when_nothing_was_guarded(run):
    assert "no process attached" in " ".join(run("true")["warnings"])


@pytest.mark.parametrize(
    "rule, own_code, code, words",
    [
        ("nth=9", 0, 0, "'nth=9' never fired"),
        ("site=02488372fab54158", 0, 125, "check a mended program with 'bsguard torture'"),
        ("site=02488372fab54158", 3, 3, "never fired"),
        ("prob=1%", 0, 0, "'prob=1%' never fired"),
    ],
)
def test_a_replay_that_never_met_its_site_is_no_success(gpu, rule, own_code, code, words):
    result, report = gpu.bsguard_json("run", "--inject", rule, "sh", "-c", f"exit {own_code}")
    assert (result.returncode, report["exit_code"]) == (code, own_code)
    assert words in result.stderr.splitlines()[-1] and ("error" in report) == (code == 125)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signals_are_passed_on(gpu, number):
    # Not a handler: Python puts one off for good if the signal comes just before a blocking call.
    code = f"""if True:
        import signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [{int(number)}])
        print(flush=True)
        signal.sigwait([{int(number)}])
        sys.exit(42)
    """
    process = gpu.start(
        gpu.build / "bsguard", "run", sys.executable, "-c", code, env=gpu.base_env()
    )
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait(60) == 42


def test_the_program_has_the_terminal_and_gets_ctrl_c_once(gpu):
    code = """if True:
        import signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print("tty", sys.stdin.isatty(), flush=True)
        sender = signal.sigwaitinfo([signal.SIGINT]).si_pid
        sys.exit(10 if sender or signal.sigtimedwait([signal.SIGINT], 0.5) else 11)
    """
    pid, terminal = pty.fork()
    if pid == 0:
        argv = ["bsguard", "run", sys.executable, "-c", code]
        os.execve(gpu.build / "bsguard", argv, gpu.base_env())
    seen = b""
    while b"\n" not in seen:
        seen += os.read(terminal, 100)
    os.write(terminal, b"\x03")
    assert b"tty True" in seen and os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 11
    os.close(terminal)


@pytest.mark.parametrize(
    "args, code, cause",
    [
        (["run", "--limit", "8X", "true"], 125, "--limit: '8X' has the unknown unit"),
        (["run", "--limit", "", "true"], 125, "--limit: the value is empty"),
        (["run", "--inject", "often", "true"], 125, "often"),
        (["run", "--group", "absent", "true"], 125, "no group 'absent'"),
        (["run", "--sim", "a10-40g", "true"], 125, "a100-40g"),
        (["run", "--interval", "soon", "true"], 125, "--interval"),
        (["run", "--json", "no/such/folder", "true"], 125, "cannot write"),
        (["run", "--nonsense", "true"], 125, "nonsense"),
        (["run"], 125, "no command"),
        (["run", "no-such-program"], 127, "not found"),
        (["run", "./plain"], 126, "not an executable"),
        (["run", "./orphan"], 127, "interpreter"),
        (["fnid"], 125, "did you mean 'find'"),
        ([], 125, "Usage"),
    ],
)
def test_mistakes_name_their_cause(gpu, tmp_path, args, code, cause):
    (tmp_path / "plain").write_text("text")
    (tmp_path / "orphan").write_text("#!/no/such/shell\n")
    (tmp_path / "orphan").chmod(0o755)
    result = gpu.bsguard(*args)
    assert (result.returncode, result.stdout) == (code, "") and cause in result.stderr
    assert not list(gpu.ledgers.iterdir())


def test_a_failure_is_json_too_whatever_bytes_it_quotes(gpu, tmp_path):
    result = gpu.bsguard("run", "--json", "out.json", os.fsdecode(b"caf\xe9\xc3\xa9"))
    report = json.loads((tmp_path / "out.json").read_text())
    assert result.returncode == 127 and "caf\ufffd\u00e9" in report["error"]


def test_the_programs_own_flags_are_left_alone(gpu):
    assert gpu.bsguard("run", "echo", "--limit", "-V").stdout == "--limit -V\n"


def test_version_and_help(gpu):
    assert gpu.bsguard("--version").stdout.startswith("bsguard 0.")
    commands = [
        line.split()[0] for line in gpu.bsguard("--help").stdout.splitlines() if line[:1] == " "
    ]
    assert commands == "run find sweep estimate quota top torture report doctor".split()
    for command in commands:
        text = gpu.bsguard(command, "--help").stdout
        assert "--json" in text and "Examples:" in text
        short = gpu.bsguard(command, "-h").stdout
        if command in ("find", "sweep"):
            assert len(short.splitlines()) <= 40 and short.count(f"  bsguard {command} ") == 3
            assert "--sim" in short and "--help" in short and "--skip-steps" in text
        else:
            assert short == text
        for words in [("-h", command), (command, "--json", "-", "-h")]:
            result = gpu.bsguard(*words)
            assert (result.returncode, result.stdout) == (0, short)
    assert gpu.bsguard("-h").stdout == gpu.bsguard("help", "-h").stdout != ""
    assert gpu.bsguard("run", "echo", "-h").stdout == "-h\n"
    assert "--batch" in gpu.run(gpu.build / "workloads/mlp", "-h", guarded=False).stdout


def test_each_of_finds_flags_stands_under_its_heading(gpu):
    _, *groups, _, _ = gpu.bsguard("find", "--help").stdout.split("\n\n")
    by_heading = {group.split()[0]: group for group in groups}
    assert list(by_heading) == ["Which", "How", "Results:", "Advice,", "Guarding"]
    assert "--json" in by_heading["Results:"] and "--global-batch" in by_heading["Advice,"]


def test_a_descendant_that_uses_the_gpu_unguarded_is_named_and_no_other(gpu):
    def family(cuda, member):
        import os
        import subprocess

        cuda.start()
        if (
            not os.fork()
        ):  # as a data loader's worker is: it has the context's mappings, and no slot
            sys.stdin.read()
            os._exit(0)
        fresh = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=fresh)
        idle, busy = (subprocess.Popen([member, word], **pipes) for word in ("idle", "\x1b[2Jbusy"))
        busy.stdin.write("device\n")
        busy.stdin.flush()
        print(busy.pid, flush=True)
        sys.stdin.read()
        idle.communicate()
        busy.communicate()

    argv = gpu.script(family, str(gpu.program("member")))
    command = [gpu.build / "bsguard", "run", "--limit", "2G", "--json", "r.json", "--", *argv]
    process = gpu.start(*command, env=gpu.env(guarded=False))
    pid = int(process.stdout.readline())
    line = in_thread(process.stderr.readline).result(60)
    assert f"process {pid} (" in line and "\\x1b[2Jbusy) uses the GPU unguarded" in line
    assert gpu.finish(process).returncode == 0
    (warning,) = json.loads((gpu.folder / "r.json").read_text())["warnings"]
    assert warning in line
