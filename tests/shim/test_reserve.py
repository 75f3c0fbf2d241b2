"""--reserve: the limit is taken at the start and handed over as the program allocates."""

import os
import signal
from pathlib import Path

import pytest
from harness import MIB, wait_until
from members import GRANTED, REFUSED, TEAM, Member, files, run_member, set_quota, top
from pacing import await_wakes

pytestmark = pytest.mark.sim_only("fills the card, and asks the simulator what it holds")

CARD = {"BSSIM_MEMORY": 2048 * MIB}
RESERVED = {"BSGUARD_LIMIT": "1G", "BSGUARD_RESERVE": 1, **CARD}
JOB = {"BSGUARD_JOB": "train", **RESERVED}


def neighbour(gpu, **env):
    return Member(gpu, guarded=False, **CARD, **env)


def test_a_neighbour_cannot_take_the_unspent_limit(gpu):
    member = run_member(gpu, "--limit", "1G", "--reserve", **CARD)
    other = neighbour(gpu)
    assert other.has_room_for_exactly(1024)
    for spent in range(0, 1000, 100):
        assert member.shown() == (1024 - spent, 1024)
        assert member.alloc(100) == GRANTED
        assert other.alloc(2) == REFUSED
    assert member.has_room_for_exactly(24)
    member.finish()
    assert other.alloc(1024) == GRANTED


def test_the_job_never_holds_more_than_its_limit_and_the_reserve_is_not_its_use(gpu):
    member = Member(gpu, **JOB)
    assert member.alloc(300) == GRANTED
    (device,) = top(gpu)["jobs"][0]["devices"]
    figures = [device[key] // MIB for key in ("used_bytes", "peak_bytes", "reserved_bytes")]
    assert figures == [300, 300, 724]
    assert member.card_peak() == 1024


def test_it_fails_at_once_if_the_card_has_no_room(gpu):
    assert neighbour(gpu).alloc(1536) == GRANTED
    message = Member(gpu, start=False, **JOB).fails_to_start()
    assert "BSGUARD_RESERVE=1: cannot reserve 1 GiB" in message
    assert "room for about 512 MiB" in message
    assert files(gpu) == []


def test_freed_memory_is_taken_back_even_after_a_reset(gpu):
    member = Member(gpu, **RESERVED)
    assert member.alloc(600) == member.alloc(400) == GRANTED
    member.free()
    wait_until(lambda: member.held() == 1024)
    assert member.ask("reset") == 0
    wait_until(lambda: member.held() == 1024)
    assert member.ask("device") == 0
    assert member.has_room_for_exactly(1024)


def test_overhead_is_part_of_the_limit_and_the_reserve_is_not_overhead(gpu):
    member = Member(gpu, BSSIM_CONTEXT=200 * MIB, BSGUARD_OVERHEAD="auto", **RESERVED)
    assert member.held() == 824
    assert member.alloc(100) == GRANTED
    assert member.shown() == (724, 1024)


def test_one_process_holds_for_the_job_and_hands_over_to_the_others(gpu):
    holder, sibling = Member(gpu, **JOB), Member(gpu, **JOB)
    assert (holder.held(), sibling.held()) == (1024, 0)
    assert neighbour(gpu).alloc(1024) == GRANTED
    assert sibling.shown() == (1024, 1024)
    assert sibling.alloc(600) == GRANTED
    wait_until(lambda: holder.held() == 424)
    sibling.kill()
    wait_until(lambda: holder.held() == 1024)


def test_busy_processes_and_the_reserve_are_never_refused_on_a_full_card(gpu):
    members = [Member(gpu, **JOB) for _ in range(3)]
    assert neighbour(gpu).alloc(1024) == GRANTED
    for member in members:
        member.tell("churn", 300)
    assert [member.answer() for member in members] == [0, 0, 0]
    wait_until(lambda: members[0].held() == 1024)


def test_a_later_process_gets_room_for_its_context(gpu):
    contexts = {"BSSIM_CONTEXT": 200 * MIB}
    holder = Member(gpu, BSGUARD_OVERHEAD="200M", **contexts, **JOB)
    assert neighbour(gpu, **contexts).alloc(824) == GRANTED
    sibling = Member(gpu, BSGUARD_OVERHEAD="200M", **contexts, **JOB)
    wait_until(lambda: holder.held() == 624)
    assert sibling.has_room_for_exactly(624)


@pytest.mark.parametrize("ending", ["kill", "finish"])
def test_another_process_takes_over_when_the_holder_ends(gpu, ending):
    holder, sibling = Member(gpu, **JOB), Member(gpu, **JOB)
    assert holder.alloc(200) == sibling.alloc(100) == GRANTED
    getattr(holder, ending)()
    wait_until(lambda: sibling.held() == 1024)
    assert neighbour(gpu).has_room_for_exactly(1024)


def test_a_stopped_holder_does_not_hang_its_job(gpu):
    holder, sibling = Member(gpu, **JOB), Member(gpu, **JOB)
    holder.stop()
    assert sibling.alloc(600) == GRANTED
    holder.resume()
    wait_until(lambda: holder.held() == 424)


def test_each_card_has_its_own_reserve(gpu):
    member = Member(gpu, **{**RESERVED, "BSGUARD_LIMIT": "0=1G,1=512M"}, BSSIM_COUNT=3)
    for ordinal, mib in enumerate([1024, 512, 0]):
        assert (member.ask("device", ordinal), member.held()) == (0, mib)


def test_more_is_released_when_the_driver_runs_out(gpu):
    """A pool grows by more than was asked for, and the card is full."""

    def grow_pool(cuda):
        cuda.start()
        print(flush=True)
        input()
        assert cuda.ordered(2 * MIB)[0] == 0

    for holder in (None, Member(gpu, start=False, **JOB)):
        if holder:
            assert holder.ask("device") == 0
        process = gpu.start(*gpu.script(grow_pool), env=gpu.env(**JOB))
        assert process.stdout.readline()
        other = neighbour(gpu)
        assert other.has_room_for_exactly(1024)
        assert process.communicate("\n") and process.returncode == 0
        other.finish()


def test_a_group_neighbour_cannot_take_a_reserved_part_of_the_quota(gpu):
    set_quota(gpu, "1536M")
    holder, sibling = Member(gpu, **JOB, **TEAM), Member(gpu, **JOB, **TEAM)
    other = Member(gpu, **CARD, **TEAM)
    assert holder.alloc(200) == GRANTED
    assert other.shown() == (512, 1536)
    assert top(gpu)["groups"][0]["devices"][0]["reserved_bytes"] == 824 * MIB
    assert other.has_room_for_exactly(512)
    holder.kill()
    assert other.alloc(2) == REFUSED
    assert sibling.has_room_for_exactly(1024)
    sibling.kill()
    assert other.alloc(1024) == GRANTED


def test_it_fails_at_once_if_the_group_has_no_room(gpu):
    set_quota(gpu, "1536M")
    first = Member(gpu, **RESERVED, **TEAM)
    message = Member(gpu, start=False, **RESERVED, **TEAM).fails_to_start()
    assert "group 'team' has 1 GiB of its 1.5 GiB in use or reserved" in message
    first.kill()
    assert Member(gpu, **RESERVED, **TEAM).held() == 1024


def test_a_shrunken_quota_shrinks_the_reserve_and_kills_nothing(gpu):
    set_quota(gpu, "1G")
    holder = Member(gpu, **JOB, **TEAM)
    set_quota(gpu, "512M")
    wait_until(lambda: holder.held() == 512)
    assert Member(gpu, **JOB, **TEAM).has_room_for_exactly(512)


@pytest.mark.sim_only("a real driver has threads of its own that may take them")
def test_the_thread_takes_no_signals(gpu):
    member = Member(gpu, **JOB)
    (thread,) = (t for t in Path(f"/proc/{member.pid}/task").iterdir() if int(t.name) != member.pid)
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGCHLD)
    for number in numbers:
        assert member.ask("handle", int(number)) == member.ask("block", int(number)) == 0
        os.kill(member.pid, number)
    await_wakes(thread, 2)
    assert member.ask("signals") == 0
    assert member.ask("unblock") == 0 and member.ask("signals") == len(numbers)


def test_a_forked_child_releases_nothing(gpu):
    member = Member(gpu, **JOB)
    member.ask("fork")
    assert member.ask("exit") == 0
    assert neighbour(gpu).has_room_for_exactly(1024)
