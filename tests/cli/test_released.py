"""What an earlier release stored still opens whole, and its shim shares a quota with today's."""

import gzip
import json
import os
import subprocess

import pytest
from finding import REGEX, Finder
from harness import MIB, ROOT
from members import GRANTED, TEAM, Member, group_used_mib, need, set_quota

STORED = ROOT / "tests/stored"

pytestmark = pytest.mark.sim_only("they were stored with the simulator's card")


@pytest.fixture(scope="module", params=sorted(p.name for p in STORED.iterdir() if p.is_dir()))
def release(request):
    return request.param


def unpack(release, pattern, folder):
    folder.mkdir(exist_ok=True)
    for path in (STORED / release).glob(pattern + ".gz"):
        (folder / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        (folder / path.stem).chmod(0o600)


def printed(release, command):
    return json.loads(
        gzip.decompress((STORED / release / f"printed-{command}.json.gz").read_bytes())
    )


def assert_holds(now, then, but):
    """`now` may have more keys. Those in `but` depend on the machine."""
    if isinstance(then, dict):
        for key in then.keys() - but:
            assert_holds(now[key], then[key], but)
    elif isinstance(then, list):
        assert len(now) == len(then)
        for pair in zip(now, then):
            assert_holds(*pair, but)
    else:
        assert now == then


def test_a_quota_keeps_its_history_and_holds(gpu, release):
    unpack(release, "group-*", gpu.ledgers)
    _, listing = gpu.bsguard_json("quota", "list")
    assert_holds(listing, printed(release, "quota"), but={"folder"})
    assert Member(gpu, **TEAM).has_room_for_exactly(listing["groups"][0]["quota_bytes"] // MIB)


def test_a_trace_gives_the_same_report(gpu, release):
    unpack(release, "*.bsgtrace", gpu.folder / "trace")
    result, report = gpu.bsguard_json("report", "trace")
    assert result.returncode == 0, result.stderr
    # Names come from the traced programs' files, which are not kept.
    names = {"function", "file", "line", "stack", "warnings"}
    assert_holds(report, printed(release, "report"), but=names)


@pytest.mark.parametrize("cut_short", [False, True])
def test_a_saved_search_goes_on_from_its_trials(gpu, release, cut_short):
    unpack(release, "search.json", gpu.folder / "search")
    then = printed(release, "find")
    kept = 5 if cut_short else len(then["trials"])
    if cut_short:
        path = gpu.folder / "search/search.json"
        saved = json.loads(path.read_text())
        path.write_text(json.dumps({**saved, "trials": saved["trials"][:kept]}))
    (gpu.folder / "trainee").symlink_to(gpu.program("trainee"))
    flags = ["--sim", "64M", "--headroom", 0, "--resume", "search", *REGEX]
    command = ["./trainee", "batch={batch}", "if_one=14", "print=steps"]
    report = Finder(gpu).report(*flags, "--", *command)
    assert f"resuming after {kept} saved trials" in report["stderr"]
    assert_holds(report["trials"][:kept], then["trials"][:kept], but={"log"})
    assert (len(report["trials"]) > kept) == cut_short
    assert_holds(
        report, then, but={"trials", "output_dir", *["confirmed_steps", "notes"] * cut_short}
    )


@pytest.fixture(scope="module")
def old_shim(release, tmp_path_factory):
    git = ["git", "-C", ROOT]
    need(*git, "cat-file", "-e", release, reason=f"this copy has no history back to {release}")
    folder = tmp_path_factory.mktemp("release")
    source = subprocess.check_output([*git, "archive", release])
    subprocess.run(["tar", "-x"], input=source, cwd=folder, check=True)
    make = ["make", "-s", f"-j{os.cpu_count()}", "build/libbsguard.so"]
    subprocess.run(make, cwd=folder, env={"PATH": os.environ["PATH"]}, check=True)
    return folder / "build/libbsguard.so"


@pytest.mark.parametrize("old_is_first", [True, False])
def test_old_and_new_shims_share_one_quota(gpu, old_shim, old_is_first):
    set_quota(gpu, "64M")
    shims = [old_shim, gpu.shim] if old_is_first else [gpu.shim, old_shim]
    first, second = (Member(gpu, LD_PRELOAD=shim, **TEAM) for shim in shims)
    assert first.alloc(40) == GRANTED and second.has_room_for_exactly(24)
    assert group_used_mib(gpu) == 64
    first.kill()
    assert second.has_room_for_exactly(40)
