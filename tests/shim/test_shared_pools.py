"""Pools, which grow by steps, under a limit that others share."""

import pytest
from members import GRANTED, REFUSED, TEAM, Member, race, set_quota

pytestmark = pytest.mark.sim_only("asks the simulator what it holds")
SLOW = {"BSSIM_LATENCY_US": 3000, **TEAM}


def test_racing_pools_never_take_more_than_the_quota(gpu):
    set_quota(gpu, "256M")
    members = [Member(gpu, **SLOW) for _ in range(32)]
    assert race(members, "pool", 2).count(GRANTED) == 8
    assert members[0].card_peak() == 256


def test_a_refused_pool_blocks_no_neighbour_that_fits(gpu):
    set_quota(gpu, "100M")
    refused, neighbour = Member(gpu, **TEAM), Member(gpu, **TEAM)
    assert neighbour.alloc(80) == GRANTED
    assert refused.ask("pool", 2) == REFUSED
    assert refused.held() == 0 and neighbour.has_room_for_exactly(20)


def test_a_pool_that_could_not_use_its_idle_memory_gives_its_growth_back(gpu):
    set_quota(gpu, "144M")
    members = [Member(gpu, **SLOW) for _ in range(4)]
    for member in members:
        assert [member.ask("pool", mib) for mib in (2, 30)] == [GRANTED] * 2
        assert member.ask("unpool") == 0  # on a stream whose frees the next request cannot use
    assert race(members, "pool", 30) == [REFUSED] * 4
    assert [member.held() for member in members] == [32] * 4
    assert Member(gpu, **TEAM).has_room_for_exactly(16)
