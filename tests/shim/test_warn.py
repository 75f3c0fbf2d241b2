"""--warn, --warn-signal and --interval: word of trouble before the OOM."""

import re
import signal

import pytest
from harness import MIB
from members import GRANTED, REFUSED, TEAM, Member, run_member, set_quota

WATCHED = {"BSGUARD_LIMIT": "1000M", "BSGUARD_WARN": "90%", "BSGUARD_WARN_SIGNAL": "USR1"}


def trainer(gpu, **env):
    member = Member(gpu, **{**WATCHED, **env})
    assert member.ask("handle", int(signal.SIGUSR1)) == 0
    return member


def warnings(member):
    return [line for line in member.finish().splitlines() if "warning" in line]


def test_a_slow_leak_gets_a_warning_and_a_signal_before_its_oom(gpu):
    member = run_member(gpu, "--limit", "1000M", "--warn", "90%", "--warn-signal", "USR1")
    assert member.ask("handle", int(signal.SIGUSR1)) == 0
    seen = []
    while member.alloc(10) == GRANTED:
        seen.append(member.ask("signals"))
    assert seen == [0] * 89 + [1] * 11
    log = member.finish()
    (warning,) = [line for line in log.splitlines() if "warning" in line]
    assert "900 MiB of 1000 MiB (90%)" in warning
    assert re.search(r"growing [\d.]+ .iB/(s|min) over the last .*, which leaves about \d", warning)
    assert log.index("warning") < log.index("refused")


def test_the_time_left_follows_from_the_rate_and_loading_is_left_out(gpu):
    def leak(cuda):
        import time

        cuda.start().linear(800 * MIB)
        for _ in range(50):
            time.sleep(0.01)
            cuda.linear(2 * MIB)

    (warning,) = [x for x in gpu.call(leak, **WATCHED).stderr.splitlines() if "warning" in x]
    rate, per, left, unit = re.search(
        r"growing (\S+) MiB/(\w+) .* about (\S+) (\w+)", warning
    ).groups()
    seconds = {"ms": 0.001, "s": 1, "min": 60}
    mib_per_second = float(rate) / seconds[per]
    assert mib_per_second < 250
    assert 0.8 < mib_per_second * float(left) * seconds[unit] / 100 < 1.05


def test_each_crossing_is_signalled_once_and_the_log_stays_short(gpu):
    member = trainer(gpu)
    for crossing in range(1, 21):
        assert member.alloc(900) == member.alloc(10) == GRANTED
        assert member.alloc(500) == REFUSED
        assert member.ask("signals") == crossing
        member.free(2)
    assert len(warnings(member)) == 5


def test_a_program_with_no_handler_is_not_signalled(gpu):
    member = Member(gpu, **WATCHED)
    assert member.alloc(900) == GRANTED
    (warning,) = warnings(member)
    assert "has no handler" in warning


def test_a_size_is_a_level_even_with_no_limit_and_a_quiet_log(gpu):
    member = trainer(gpu, BSGUARD_LIMIT=None, BSGUARD_WARN="100M", BSGUARD_LOG_LEVEL="quiet")
    assert (member.alloc(98), member.ask("signals")) == (GRANTED, 0)
    assert (member.alloc(2), member.ask("signals")) == (GRANTED, 1)
    assert len(warnings(member)) == 1


def test_a_level_above_the_limit_is_pointed_out(gpu):
    member = trainer(gpu, BSGUARD_WARN="2G")
    assert member.alloc(2) == GRANTED
    assert "no warning will come first" in warnings(member)[0]


def test_the_level_is_of_the_jobs_total_and_the_dead_do_not_count(gpu):
    member, sibling = trainer(gpu, BSGUARD_JOB="j"), trainer(gpu, BSGUARD_JOB="j")
    assert sibling.alloc(800) == GRANTED
    assert (member.alloc(100), member.ask("signals")) == (GRANTED, 1)
    member.free()
    sibling.kill()
    assert (member.alloc(100), member.ask("signals")) == (GRANTED, 1)


def test_a_group_that_is_filling_up_is_warned_of(gpu):
    set_quota(gpu, "1000M")
    assert Member(gpu, **TEAM).alloc(800) == GRANTED
    member = trainer(gpu, **TEAM)
    assert (member.alloc(100), member.ask("signals")) == (GRANTED, 1)
    assert "group 'team' holds 900 MiB of 1000 MiB" in warnings(member)[0]


def test_interval_logs_use_peak_and_host_memory(gpu):
    member = run_member(gpu, "--limit", "1G", "--interval", "100ms")
    assert member.alloc(100) == member.alloc(200) == GRANTED
    member.free()
    for line in member.process.stderr:
        if "100 MiB" in line and "300 MiB" in line:
            break
    assert re.search(r"100 MiB.*1 GiB.*peak 300 MiB.*host.*[\d.]+ .iB.*[\d.]+%", line)
    member.finish()


@pytest.mark.parametrize(
    "where", [[], pytest.param(["elsewhere"], marks=pytest.mark.sim_only("needs a blocked call"))]
)
def test_what_the_handler_frees_and_asks_for_is_counted(gpu, where):
    settings = {**WATCHED, "BSGUARD_LIMIT": "1G"}
    result = gpu.run(gpu.program("interrupted"), "free_in_a_handler", *where, **settings)
    assert (result.returncode, result.stdout) == (0, "ok\n"), result.stderr
