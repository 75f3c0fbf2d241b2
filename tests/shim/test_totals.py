"""Quotas on the sum over all cards, and percentages of each."""

import pytest
from finding import EDGE
from harness import GIB, MIB
from members import GRANTED, REFUSED, TEAM, Member, race, top

pytestmark = pytest.mark.sim_only("needs several cards of a known size")
CARDS = {"BSSIM_COUNT": 4, "BSSIM_MEMORY": 4 * GIB, **TEAM}


def set_terms(gpu, *words):
    result = gpu.bsguard("quota", "set", "team", *words)
    assert result.returncode == 0, result.stderr
    return result.stderr


def on_card(gpu, card, **env):
    return Member(gpu, CUDA_VISIBLE_DEVICES=card, **CARDS, **env)


def test_members_on_different_cards_share_the_total(gpu):
    set_terms(gpu, "1G", "--total", "1500M")
    first, second = on_card(gpu, 0), on_card(gpu, 1)
    assert first.has_room_for_exactly(1024)
    assert second.shown() == (476, 1024)
    assert second.has_room_for_exactly(476)
    first.kill()
    assert second.has_room_for_exactly(548)
    message = second.finish()
    assert "held 1 GiB on all devices, total limit 1.46 GiB (group 'team')" in message
    assert f"process {first.pid} (member" in message


def test_one_process_on_several_cards_keeps_to_the_total(gpu):
    set_terms(gpu, "--total", "1000M")
    member = Member(gpu, **CARDS)
    for _ in range(3):  # by the second time, no allocation is a new peak
        for card, mib in [(0, 100), (1, 600), (2, 200), (0, 50)]:
            assert member.ask("device", card) == 0 and member.alloc(mib) == GRANTED
        assert member.ask("device", 1) == 0 and member.has_room_for_exactly(50)
        member.free(5)
        assert member.has_room_for_exactly(1000)
        member.free()


def test_a_visitor_leaves_the_total_as_it_was(gpu):
    set_terms(gpu, "--total", "1000M")
    member = Member(gpu, **CARDS)
    assert member.alloc(2) == GRANTED
    visitor = on_card(gpu, 3)
    assert member.ask("device", 1) == 0 and member.alloc(900) == GRANTED
    visitor.finish()
    assert top(gpu)["groups"][0]["process_count"] == 1
    assert member.ask("device", 0) == 0 and member.has_room_for_exactly(98)


def test_of_requests_that_race_on_different_cards_exactly_those_that_fit_are_granted(gpu):
    set_terms(gpu, "--total", "1G")
    members = [on_card(gpu, i % 4, BSSIM_LATENCY_US=100) for i in range(6)]
    for _ in range(25):
        assert sorted(race(members, "alloc", 400)) == [GRANTED] * 2 + [REFUSED] * 4
        for member in members:
            member.free()


def test_a_percentage_is_of_each_card(gpu):
    set_terms(gpu, "12.5%")
    assert on_card(gpu, 0).has_room_for_exactly(512)
    small = Member(gpu, CUDA_VISIBLE_DEVICES=1, **{**CARDS, "BSSIM_MEMORY": GIB})
    assert small.has_room_for_exactly(128)
    (group,) = top(gpu)["groups"]
    assert (group["quota_bytes"], group["quota_percent"]) == (None, 12.5)
    assert [device["limit_bytes"] // MIB for device in group["devices"]] == [512, 128]


def test_each_change_holds_from_a_lone_members_next_allocation(gpu):
    set_terms(gpu, "1G")
    member = on_card(gpu, 0)
    for words, mib in [
        (["1022M"], 1022),
        (["--total", "600M"], 600),
        (["10%"], 408),
        (["2G"], 600),
        (["none", "--total", "3G"], 3072),
        (["100M", "--total", "none"], 100),
    ]:
        assert member.alloc(2) == GRANTED
        member.free()
        set_terms(gpu, *words)
        assert member.has_room_for_exactly(mib)
        member.free()


def test_a_reserve_counts_against_the_total(gpu):
    set_terms(gpu, "--total", "1G")
    on_card(gpu, 0, BSGUARD_LIMIT="600M", BSGUARD_RESERVE=1)
    second = on_card(gpu, 1, start=False, BSGUARD_LIMIT="600M", BSGUARD_RESERVE=1)
    assert "cannot reserve 600 MiB" in second.fails_to_start()
    assert on_card(gpu, 2).has_room_for_exactly(424)


def test_a_warning_comes_before_the_total_is_reached(gpu):
    set_terms(gpu, "1G", "--total", "1G")
    assert on_card(gpu, 0).alloc(600) == GRANTED
    member = on_card(gpu, 1, BSGUARD_WARN="90%")
    assert member.alloc(400) == GRANTED
    assert "group 'team' holds 1000 MiB of 1 GiB (97%) on all devices" in member.finish()


def test_a_search_on_several_idle_cards_finds_what_the_total_allows(find):
    set_terms(find.gpu, "--total", "64M")
    flags = ["--headroom", 0, *find.trainee("steps=0")]
    result = find.gpu.run(find.gpu.build / "bsguard", "find", *flags, TMPDIR=".", **CARDS)
    assert result.stdout == f"{EDGE}\n", result.stderr
