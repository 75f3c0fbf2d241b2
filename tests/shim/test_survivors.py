"""A dead member's memory comes back, whatever has become of the one that needs it."""

import os

import pytest
from members import GRANTED, REFUSED, TEAM, Member, need, set_quota

JOB = {"BSGUARD_JOB": "j", "BSGUARD_LIMIT": "1G"}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can drop privileges")
pytestmark = pytest.mark.sim_only("a real driver may need to open files too")
LOSSES = [
    pytest.param(("setuid", 65534), marks=as_root, id="setuid"),
    pytest.param(("chroot", 0), marks=as_root, id="chroot"),
    pytest.param(("nofile", 64), id="nofile"),
]
# Each has a simulated card to itself, whose own state needs no file.
APART = {"BSSIM_DIR": None}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shared", [JOB, TEAM], ids=["job", "group"])
def test_even_with_no_descriptor_the_dead_are_left_out_and_the_living_are_not(gpu, loss, shared):
    set_quota(gpu, "1G")
    survivor = Member(gpu, **shared, **APART)
    assert survivor.ask("close", 1024) == survivor.ask(*loss) == 0
    living, dying = Member(gpu, **shared), Member(gpu, **shared)
    assert living.alloc(100) == dying.alloc(800) == GRANTED
    assert survivor.alloc(500) == REFUSED
    dying.kill()
    assert survivor.shown() == (924, 1024)
    assert survivor.has_room_for_exactly(924)
    # Whoever takes the dead member's slot counts again.
    survivor.free()
    assert Member(gpu, **shared).alloc(600) == GRANTED
    assert survivor.has_room_for_exactly(324)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("end", ["exec", "other namespace"])
def test_a_kept_descriptor_tells_what_a_pid_cannot(gpu, loss, end):
    isolate = ["unshare", "--user", "--map-root-user", "--pid", "--fork"] if end != "exec" else []
    need(*isolate, "true", reason="needs a PID namespace")
    set_quota(gpu, "1G")
    survivor = Member(gpu, **TEAM, **APART)
    assert survivor.ask(*loss) == 0
    dying = Member(gpu, *isolate, **TEAM)
    assert dying.alloc(900) == GRANTED and survivor.alloc(500) == REFUSED
    dying.ask("exec") if end == "exec" else dying.finish()
    assert survivor.has_room_for_exactly(1024)


def test_a_reserving_job_that_died_is_left_out_too(gpu):
    set_quota(gpu, "1G")
    survivor = Member(gpu, **TEAM, **APART)
    assert survivor.ask("close", 1024) == survivor.ask("nofile", 64) == 0
    dying = Member(gpu, BSGUARD_LIMIT="900M", BSGUARD_RESERVE=1, **TEAM)
    assert survivor.alloc(500) == REFUSED
    dying.kill()
    assert survivor.has_room_for_exactly(1024)


def test_in_a_crowd_a_death_shows_at_once_and_an_exec_before_any_refusal(gpu):
    members = [Member(gpu, **JOB) for _ in range(24)]
    assert all(member.alloc(10) == GRANTED for member in members)
    asker = members.pop()
    for dead in range(1, 5):
        members.pop().kill()
        assert asker.shown()[0] == 784 + 10 * dead
    members.pop().ask("exec")
    assert asker.has_room_for_exactly(834)


def test_a_refusal_names_the_process_that_holds_most(gpu):
    set_quota(gpu, "1G")
    small, large, asker = (Member(gpu, **TEAM) for _ in range(3))
    assert small.alloc(100) == large.alloc(600) == asker.alloc(50) == GRANTED
    assert asker.alloc(500) == large.alloc(500) == REFUSED
    assert f"process {large.pid} (member, user {os.geteuid()}) holds the most, 600 MiB" in (
        asker.finish()
    )
    assert "this process holds the most, 600 MiB" in large.finish()
    assert small.alloc(1000) == REFUSED and "holds the most" not in small.finish()
