"""Who may use a ledger."""

import json
import os

import pytest
from harness import MIB
from members import GRANTED, TEAM, Member, set_quota
from users import ALICE, BOB, LAB, LASTING, OUTSIDER, default_folders, mode


@pytest.mark.parametrize("owner", [ALICE, 0], ids=["by a user", "by root"])
def test_users_of_a_unix_group_share_a_quota(node, owner):
    lab = node.share(owner)
    assert (mode(node.shared), mode(node.shared / "group-team")) == (0o2770, 0o660 | LASTING)
    alice = node.member(ALICE, BSGUARD_JOB="hers", **lab)
    bob = node.member(BOB, BSGUARD_JOB="his", **lab)
    assert alice.alloc(600) == GRANTED
    assert bob.has_room_for_exactly(424)

    seen = json.loads(node.bsguard(owner, "top", "--json", "-", **lab).stdout)
    processes = seen["groups"][0]["devices"][0]["processes"]
    assert [(p["uid"], p["used_bytes"] // MIB) for p in processes] == [(ALICE, 600), (BOB, 424)]
    assert [job["name"] for job in seen["jobs"]] == ["hers", "his"]

    alice.kill()
    assert bob.alloc(600) == GRANTED
    assert node.bsguard(owner, "quota", "set", "team", "2G", **lab).returncode == 0
    assert bob.has_room_for_exactly(1024)


def test_a_user_outside_the_unix_group_is_told_of_the_permission(node):
    lab = node.share()
    message = node.member(OUTSIDER, start=False, **lab).fails_to_start()
    assert "Permission denied" in message
    assert str(node.shared) in message
    for words in (["quota", "set", "team", "9G"], ["quota", "remove", "team"], ["top"]):
        assert node.bsguard(OUTSIDER, *words, **lab).returncode == 125
    result = node.bsguard(OUTSIDER, "quota", "set", "x", "1G", "--dir", "new", "--share", LAB)
    assert "you are not in the Unix group" in result.stderr


def test_by_default_ledgers_are_private(node):
    assert node.bsguard(ALICE, "quota", "set", "team", "1G").returncode == 0
    alice = node.member(ALICE, BSGUARD_JOB="hers", **TEAM)
    groups = default_folders(ALICE)[0]
    assert mode(groups) == 0o700
    assert [mode(groups / name) for name in ("group-team", "job-hers")] == [0o600 | LASTING] * 2
    seen = json.loads(node.bsguard(ALICE, "top", "--json", "-").stdout)
    assert (len(seen["groups"]), len(seen["jobs"])) == (1, 1)
    bob = node.member(BOB, start=False, BSGUARD_DIR=groups, **TEAM)
    assert "Permission denied" in bob.fails_to_start()
    alice.finish()
    assert os.listdir(groups) == ["group-team"]


def test_a_ledger_in_a_folder_open_to_all_is_private_until_it_is_shared(node):
    here = {"BSGUARD_DIR": node.root, **TEAM}
    assert node.bsguard(ALICE, "quota", "set", "team", "1G", **here).returncode == 0
    assert "Permission denied" in node.member(BOB, start=False, **here).fails_to_start()
    result = node.bsguard(ALICE, "quota", "set", "team", "1G", "--share", LAB, **here)
    assert result.returncode == 0, result.stderr
    assert node.member(BOB, **here).has_room_for_exactly(1024)
    assert mode(node.root) == 0o1777


def test_sharing_never_opens_a_folder_that_holds_other_files(node):
    node.shared.mkdir(mode=0o700)
    (node.shared / "thesis.tex").touch()
    os.chown(node.shared, ALICE, ALICE)
    words = ["quota", "set", "team", "1G", "--share", LAB]
    assert "holds other files" in node.bsguard(ALICE, *words, "--dir", node.shared).stderr
    assert mode(node.shared) == 0o700
    assert "--share needs --dir" in node.bsguard(ALICE, *words).stderr


@pytest.mark.parametrize("folder_mode", [0o777, 0o2770])
def test_a_default_folder_that_someone_else_made_is_refused(node, folder_mode):
    groups, jobs = default_folders(ALICE)
    for folder in (groups, jobs):
        folder.mkdir()
        os.chown(folder, BOB, LAB)
        folder.chmod(folder_mode)
    owned = f"owned by user {BOB}"
    assert owned in node.bsguard(ALICE, "quota", "set", "team", "1G").stderr
    assert owned in node.member(ALICE, start=False, BSGUARD_JOB="hers").fails_to_start()
    assert list(groups.iterdir()) == list(jobs.iterdir()) == []


def test_a_strangers_ledger_is_refused_even_if_anyone_may_write_it(node):
    here = {"BSGUARD_DIR": node.root, **TEAM}
    assert node.bsguard(OUTSIDER, "quota", "set", "team", "900G", **here).returncode == 0
    (node.root / "group-team").chmod(0o666)
    for user in (ALICE, 0):
        assert f"owned by user {OUTSIDER}" in node.member(user, False, **here).fails_to_start()


def test_a_symlink_in_a_ledgers_place_is_refused(gpu):
    target = gpu.folder / "precious"
    target.write_text("kept")
    for name in ("group-team", "job-team"):
        (gpu.ledgers / name).symlink_to(target)
    for env in (TEAM, {"BSGUARD_JOB": "team"}):
        assert "is a symlink" in Member(gpu, start=False, **env).fails_to_start()
    for words in (["set", "team", "1G"], ["remove", "team"]):
        assert "is a symlink" in gpu.bsguard("quota", *words).stderr
    assert target.read_text() == "kept"


@pytest.mark.parametrize("ending", ["", "/"])
def test_a_symlink_in_the_folders_place_is_refused(gpu, ending):
    set_quota(gpu, "1G")
    (gpu.folder / "link").symlink_to(gpu.ledgers)
    member = Member(gpu, start=False, BSGUARD_DIR=f"{gpu.folder}/link{ending}", **TEAM)
    assert "is a symlink" in member.fails_to_start()
