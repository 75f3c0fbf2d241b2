"""A group under random SIGKILLs. `make stress` runs the long version."""

import json
import os

import pytest
import stored_group
from harness import MIB
from members import TEAM, files, group_used_mib, set_quota

KILLS = int(os.environ.get("STRESS_KILLS", 500))
SEED = int(os.environ.get("STRESS_SEED", 1))
QUOTA_MIB = 256  # about a quarter of what the members would like


@pytest.mark.timeout(300 + KILLS // 5)
@pytest.mark.sim_only("asks the simulator what it holds")
def test_the_quota_holds_through_random_kills(gpu):
    set_quota(gpu, f"{QUOTA_MIB}M")
    env = gpu.env(BSGUARD_LOG_LEVEL="quiet", **TEAM)
    process = gpu.start(gpu.program("stress"), QUOTA_MIB, KILLS, SEED, env=env)
    result = gpu.finish(process, timeout=None)
    assert result.returncode == 0, result.stderr
    print(f"\nseed {SEED}: {result.stdout}")
    seen = json.loads(result.stdout)

    for most_bytes in (seen["most_bytes"], seen["calm_peak_bytes"]):
        assert QUOTA_MIB * MIB * 3 // 4 < most_bytes <= QUOTA_MIB * MIB
    assert min(seen["granted"], seen["pooled"], seen["refused"], seen["kills_in_a_call"]) > 0
    assert seen["whole_quota_granted_after"]
    assert group_used_mib(gpu) == stored_group.held_bytes(gpu.ledgers / "group-team") == 0
    assert files(gpu) == ["group-team"]
