"""A machine that several Unix users share: default quotas, owners, logouts and one queue."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import GIB, MIB, ROOT
from members import GRANTED, TEAM
from users import ALICE, BOB, LAB, OUTSIDER, default_folders

pytestmark = pytest.mark.sim_only("needs several cards of a known size")
USERS = (ALICE, BOB, OUTSIDER)


def quota(node, user, *words, status=0):
    result = node.bsguard(user, "quota", *words, BSGUARD_DIR=node.shared)
    assert result.returncode == status, result.stderr
    return result.stderr


def own_group(node, user):
    return {"BSGUARD_DIR": node.shared, "BSGUARD_GROUP": user}


def log_in(node, user, *argv, **env):
    """Starts a program as a login shell would, after the example."""
    text = (ROOT / "examples/login/bsguard.sh").read_text()
    text = text.replace("=/usr/local/lib/libbsguard.so", f"={node.shim}")
    profile = node.root / "profile"
    if not profile.exists():
        profile.write_text(text.replace("=/var/tmp/bsguard-lab", f"={node.shared}"))
        profile.chmod(0o644)
    return node.start(user, "/bin/sh", "-euc", f'. {profile}; exec "$@"', "sh", *argv, **env)


@pytest.mark.parametrize("admin", [0, ALICE], ids=["root", "a user"])
def test_after_the_login_example_each_users_programs_share_their_own_quota(node, admin):
    cards = node.cards(2, 4 * GIB)
    assert node.attach(log_in(node, BOB, "./member", **cards)).shown() == (4096, 4096)
    assert "cooperative" in quota(node, admin, "default", "25%", "--total", "1500M")
    for user in (*USERS, 0):
        first = node.attach(log_in(node, user, "./member", **cards))
        assert first.has_room_for_exactly(1024)
        second = node.attach(log_in(node, user, "./member", CUDA_VISIBLE_DEVICES=1, **cards))
        assert second.has_room_for_exactly(476)
        first.finish()
    seen = json.loads(node.gpu.finish(log_in(node, BOB, "./bsguard", "top", "--json=-")).stdout)
    assert [group["total_used_bytes"] // MIB for group in seen["groups"]] == [476] * 4


def test_a_default_makes_only_the_users_own_group(node):
    quota(node, 0, "default", "1G")
    for name in ("team", BOB):
        member = node.member(ALICE, False, BSGUARD_DIR=node.shared, BSGUARD_GROUP=name)
        assert "there is no group" in member.fails_to_start()
    named = node.member(ALICE, BSGUARD_DIR=node.shared, BSGUARD_GROUP="alice", USER="alice")
    assert named.has_room_for_exactly(1024)


@pytest.mark.parametrize("folder", ["new", "like /tmp", "a Unix group's"])
def test_the_defaults_owner_sizes_each_users_group(node, folder):
    if folder == "like /tmp":
        node.shared.mkdir()
        node.shared.chmod(0o1777)
    quota(node, 0, "default", "1G", *["--share", LAB] * (folder == "a Unix group's"))
    assert "only its owner or root" in quota(node, ALICE, "set", ALICE, "9G", status=125)
    alice = node.member(ALICE, **own_group(node, ALICE))
    for words in (["set", ALICE, "9G"], ["remove", ALICE], ["default", "9G"], ["default", "none"]):
        assert "owner or root" in quota(node, ALICE, *words, status=125)
    assert alice.has_room_for_exactly(1024)

    quota(node, 0, "set", BOB, "512M")
    assert "1 group made by an earlier default kept" in quota(node, 0, "default", "2G")
    assert alice.shown() == (0, 1024)
    quota(node, 0, "default", "--all")
    assert alice.has_room_for_exactly(1024)
    assert node.member(BOB, **own_group(node, BOB)).has_room_for_exactly(512)


def test_a_default_that_a_stranger_planted_is_ignored(node):
    quota(node, ALICE, "default", "900G")
    os.chown(node.shared, 0, 0)
    assert "there is no group" in node.member(BOB, False, **own_group(node, BOB)).fails_to_start()


def test_only_a_groups_owner_or_root_resizes_or_removes_it(node):
    node.share(ALICE)
    for words in (["set", "team", "9G"], ["set", "team", "--total", "1M"], ["remove", "team"]):
        assert f"belongs to {ALICE}; only its owner or root" in quota(node, BOB, *words, status=125)
    assert "it had 1 GiB on each device)" in quota(node, 0, "set", "team", "2G")
    assert "it had 2 GiB" in quota(node, ALICE, "set", "team", "3G")
    quota(node, 0, "remove", "team")


def test_a_running_jobs_limit_survives_a_logout(node):
    job = {"BSGUARD_JOB": "night", "BSGUARD_LIMIT": "1G"}
    assert node.member(ALICE, **job).alloc(600) == GRANTED
    shutil.rmtree(default_folders(ALICE)[1], ignore_errors=True)  # as RemoveIPC does
    assert node.member(ALICE, **job).has_room_for_exactly(424)


@pytest.mark.skipif(not shutil.which("systemd-tmpfiles"), reason="needs systemd-tmpfiles")
def test_quotas_and_running_jobs_survive_ageing(node):
    assert node.bsguard(ALICE, "quota", "set", "team", "2G").returncode == 0
    assert node.bsguard(ALICE, "quota", "default", "1G").returncode == 0
    folder = default_folders(ALICE)[0]
    (folder / "group-team").chmod(0o600)  # as it was stored, or copied
    assert node.member(ALICE, BSGUARD_JOB="night", **TEAM).alloc(600) == GRANTED
    (folder / "litter").touch()
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    rules = node.root / "ageing.conf"
    rules.write_text(f"e {folder} - - - am:30d\n")
    subprocess.run(["systemd-tmpfiles", "--clean", rules], check=True)
    assert sorted(os.listdir(folder)) == ["default-quota", "group-team", "job-night"]


def test_with_no_settings_users_share_one_queue_and_see_each_others_jobs(node):
    cards = node.cards(1, GIB)

    def need(user, size, *words):
        return node.start(user, "bsguard", "run", "--wait=0", "--need", size, *words, **cards)

    alice = node.attach(need(ALICE, "600M", "./member"))
    assert alice.alloc(400) == GRANTED
    refused = node.gpu.finish(need(BOB, "426M", "true"))
    assert f"{ALICE}'s member (process {alice.process.pid}, 600 MiB)" in refused.stderr
    assert node.gpu.finish(need(BOB, "424M", "true")).returncode == 0
    seen = json.loads(node.bsguard(OUTSIDER, "top", "--json", "-", **cards).stdout)
    (process,) = seen["cards"][0]["processes"]
    assert (process["uid"], process["guarded"], process["limit_bytes"]) == (ALICE, True, 600 * MIB)
    alice.finish()
    assert os.listdir(node.root / "bsguard-queue") == os.listdir(default_folders(ALICE)[0]) == []


class Rush:
    """What the running jobs have been given, as they themselves report it. Sizes are in MiB."""

    CARD, QUOTA, TOTAL, STRANGER = 1000, 800, 1600, 300

    def __init__(self, node):
        self.node, self.cards = node, node.cards(4, self.CARD * MIB)
        self.lock = threading.Lock()
        self.held = Counter({("card", "0"): self.STRANGER})
        self.most_at_once = self.running = 0

    def book(self, user, cards, mib):
        with self.lock:
            self.running += 1 if mib > 0 else -1
            self.most_at_once = max(self.most_at_once, self.running)
            for card in cards:
                self.held.update({("card", card): mib, (user, card): mib, user: mib})
                assert self.held["card", card] <= self.CARD
                assert self.held[user, card] <= self.QUOTA and self.held[user] <= self.TOTAL

    def job(self, user, mib, gpus, fate, seconds):
        flags = ["--need", f"{mib}M", "--gpus", gpus]
        process = log_in(self.node, user, "./bsguard", "run", *flags, "./member", **self.cards)
        while not (
            given := re.search(r"running on cards? (\S+)", line := process.stderr.readline())
        ):
            assert "waiting for" in line
            if fate == "killed waiting":
                os.killpg(process.pid, signal.SIGKILL)
                return fate
        cards = given[1].split(",")
        self.book(user, cards, mib)
        member = self.node.attach(process)
        for ordinal in range(gpus):
            assert member.ask("device", ordinal) == 0 and member.alloc(mib) == GRANTED
        threading.Event().wait(seconds)
        self.book(user, cards, -mib)
        if fate == "killed running":
            os.killpg(process.pid, signal.SIGKILL)
            return fate
        member.finish()
        return "finished"


def test_forty_jobs_of_three_users_never_put_a_card_or_a_quota_over_and_all_get_a_turn(node):
    rush, chance = Rush(node), random.Random(int(os.environ.get("STRESS_SEED", 1)))
    quota(node, 0, "default", f"{rush.QUOTA}M", "--total", f"{rush.TOTAL}M")
    assert node.member(BOB, LD_PRELOAD=None, **rush.cards).alloc(rush.STRANGER) == GRANTED
    fates = ["finished"] * 28 + ["killed waiting", "killed running"] * 6
    chance.shuffle(fates)
    sizes = [(100, 1), (300, 1), (500, 1), (800, 1), (700, 2), (400, 4)]
    jobs = [(chance.choice(USERS), *chance.choice(sizes), f, chance.random() / 3) for f in fates]
    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            ends = list(pool.map(lambda job: rush.job(*job), jobs, timeout=600))
        except BaseException:
            node.gpu.close()
            raise
    assert all(end == fate for end, fate in zip(ends, fates) if fate != "killed waiting")
    assert rush.most_at_once > 1

    seen = json.loads(
        node.gpu.finish(log_in(node, 0, "./bsguard", "top", "--json=-", **rush.cards)).stdout
    )
    assert seen["queue"] == [] and [group["refusals"] for group in seen["groups"]] == [0] * 3
    assert sum(card["claimed_bytes"] for card in seen["cards"]) == 0
    assert list(Path(node.root).glob("*/need-*")) == []
