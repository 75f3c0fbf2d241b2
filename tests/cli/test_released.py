"""What an earlier release stored still opens whole."""

import gzip
import json
import os
import shutil

import pytest
from finding import REGEX, Finder
from harness import MIB, ROOT
from members import TEAM, Member

STORED = ROOT / "tests/stored"

pytestmark = pytest.mark.sim_only("they were stored with the simulator's card")


@pytest.fixture(params=sorted(path.parent.name for path in STORED.glob("*/group-team.gz")))
def release(request):
    return request.param


@pytest.fixture(autouse=True)
def trainee(gpu):
    (gpu.folder / "trainee").symlink_to(gpu.program("trainee"))


def unpack(source, pattern, folder):
    paths = list((STORED / source).glob(pattern + ".gz"))
    assert paths
    for path in paths:
        target = folder / path.relative_to(STORED / source).with_suffix("")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(gzip.decompress(path.read_bytes()))
        target.chmod(0o600)


def printed(release, command):
    return json.loads(
        gzip.decompress((STORED / release / f"printed-{command}.json.gz").read_bytes())
    )


def assert_holds(now, then, but):
    """`now` may have more keys, and more cards. Keys in `but` depend on the machine."""
    if isinstance(then, dict):
        for key in then.keys() - but:
            if key == "cards_that_hold" and then[key]:
                assert [card for card in now[key] if card in then[key]] == then[key]
            else:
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
    # Advice is this release's own opinion of the same figures.
    assert_holds(report, printed(release, "report"), but={*names, "advice"})


def test_a_trace_keeps_its_python_frames(gpu):
    def python_frames(report):
        stacks = [site["stack"] for site in report["peak"]["sites"]]
        return [[frame for frame in stack if ".py:" in frame] for stack in stacks]

    unpack("1b5aecd", "*.bsgtrace", gpu.folder / "trace")
    report, then = gpu.bsguard_json("report", "trace")[1], printed("1b5aecd", "report")
    assert python_frames(report) == python_frames(then) and all(python_frames(then))
    assert any("forward (train.py:9)" in stack for stack in python_frames(report))
    assert report["ranks"] == then["ranks"] != []


@pytest.mark.parametrize("cut_short", [False, True])
def test_a_saved_search_goes_on_from_its_trials(gpu, cut_short):
    release = "fa08dcd"
    unpack(release, "search.json", gpu.folder / "search")
    then = printed(release, "find")
    kept = 5 if cut_short else len(then["trials"])
    if cut_short:
        path = gpu.folder / "search/search.json"
        saved = json.loads(path.read_text())
        path.write_text(json.dumps({**saved, "trials": saved["trials"][:kept]}))
    flags = ["--sim", "64M", "--headroom", 0, "--resume", "search", *REGEX]
    command = ["./trainee", "batch={batch}", "if_one=14", "print=steps"]
    report = Finder(gpu).report(*flags, "--", *command)
    assert f"resuming after {kept} saved trials" in report["stderr"]
    assert_holds(report["trials"][:kept], then["trials"][:kept], but={"log"})
    assert (len(report["trials"]) > kept) == cut_short
    assert_holds(
        report, then, but={"trials", "output_dir", "notes", *["confirmed_steps"] * cut_short}
    )


def test_a_search_saved_with_a_pattern_that_is_now_refused_resumes_with_another(gpu, find):
    unpack("fa08dcd", "search.json", gpu.folder / "search")
    path = gpu.folder / "search/search.json"
    flags = ["--sim", "64M", "--headroom", 0, "--resume", "search", "--step-regex", r"\bstep (\d+)"]
    command = ["--", "./trainee", "batch={batch}", "if_one=14", "print=steps"]
    assert "--step-regex differs" in find.fails(*flags, *command)
    path.write_text(path.read_text().replace('"step (', r'"\\<step ('))
    assert find.report(*flags, *command)["batch"] == printed("fa08dcd", "find")["batch"]


SMALL_CARD = ["--sim", "64M", "--headroom", 0]
THREE_CARDS = {"BSSIM_COUNT": 3, "BSSIM_MEMORY": 64 * MIB}
HIDES_ITS_EDGE = "sleep 0.2; ./trainee batch={batch} sample=32 fixed=$(({batch} > 777 ? 64 : 8))"
# What 1b5aecd was given, and a key of search.json for which each is kept.
SEARCHES = {
    "warm": ("is_warm", [*SMALL_CARD, "--", "python", "steps.py", "{batch}", 0]),
    "went-cold": ("why_cold", [*SMALL_CARD, "--", "python", "steps.py", "{batch}", 8]),
    "jobs": ("is_extra", [*SMALL_CARD, "--jobs", 3, "--", "sh", "-c", HIDES_ITS_EDGE]),
    "own-cards": (
        "has_own_cards",
        ["--headroom", 0, "--jobs", 3, "--", "./trainee", "batch={batch}", "cache=8"],
    ),
    "pytorch": ("torch.updates", ["--sim", "1G", "--", "python", "train.py", "{batch}", 2, 1000]),
    "need": ("gradients", ["--sim", "1G", "--", "python", "train.py", "{batch}", 20, 1000]),
}
PLACES_AND_WORDS = {"log", "output_dir", "notes"}
# They served the time left and the comparison of warm with cold, and no result holds them.
UNUSED_KEYS = {"startup_ns", "step_ns", "took_less", "near", "why_cold"}


@pytest.fixture(params=SEARCHES)
def saved(request, gpu, find):
    """Its search.json, what 1b5aecd printed, and a function that resumes it. `python` fails."""
    name = request.param
    key, words = SEARCHES[name]
    unpack(f"1b5aecd/{name}", "search.json", gpu.folder / name)
    path = gpu.folder / name / "search.json"
    assert f'"{key}"' in path.read_text()
    (gpu.folder / "python").symlink_to(shutil.which("false"))
    env = {"PATH": f"{gpu.folder}:{os.environ['PATH']}", **(THREE_CARDS if "cards" in name else {})}

    def resume():
        return find.run("--json", "-", "--resume", name, *words, **env)

    return path, printed("1b5aecd", name), resume


def test_a_finished_search_gives_the_same_result_with_no_trial(saved):
    path, then, resume = saved
    result = resume()
    assert result.returncode == (0 if then["batch"] else 1), result.stderr
    assert_holds(json.loads(result.stdout), then, but=PLACES_AND_WORDS)
    assert not list(path.parent.glob("*-batch-*"))


def test_every_stored_value_is_saved_again(saved):
    """A key that is not read would be missing. Without its bound, the search runs a trial."""
    path, then, resume = saved
    stored = json.loads(path.read_text())
    bound = then["failed_batch"] or 1
    stored["trials"] = [trial for trial in stored["trials"] if trial["order.batch"] != bound]
    path.write_text(json.dumps(stored))
    said = resume().stderr
    again = json.loads(path.read_text())
    assert len(again["trials"]) > len(stored["trials"]), said
    del again["trials"][len(stored["trials"]) :]
    assert_holds(again, stored, but=UNUSED_KEYS)


def test_a_sweep_gives_the_same_table_and_takes_another_row(gpu, sweep):
    unpack("1b5aecd/sweep", "**/*.json", gpu.folder / "sweep")
    flags = ["--resume", "sweep", "--sim", "64M,128M", "--headroom", 0]
    command = ["--", "./trainee", "batch={batch}", "fixed={f}"]
    then = printed("1b5aecd", "sweep")
    assert_holds(sweep.report(*flags, "--vary", "f=8,100", *command), then, but=PLACES_AND_WORDS)
    assert not list(gpu.folder.glob("sweep/*/*-batch-*"))
    rows = sweep.report(*flags, "--vary", "f=8,100,16", *command)["rows"]
    assert [row["batch"] for row in rows] == [28, 60, None, 14, 24, 56]
