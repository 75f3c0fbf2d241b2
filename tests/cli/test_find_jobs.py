"""--jobs: trials side by side, on the simulator or each on a card of its own."""

import itertools
import json
import re
import signal
import sys
from pathlib import Path

import pytest
from finding import EXACT, REGEX, processes_with, verdicts
from harness import MIB, ROOT, wait_until
from members import GRANTED, Member, with_mount

pytestmark = pytest.mark.sim_only("needs several cards")

EDGE = 37
SIM = ["--sim", "1G"]
CARDS = {"BSSIM_COUNT": 3, "BSSIM_MEMORY": 64 * MIB}
PROGRAM = Path(__file__).parent / "programs/crowded.py"


@pytest.fixture
def command(gpu):
    """With company, the trials after the first wait until so many are under way at once."""

    libraries = gpu.folder / "site-packages"
    libraries.mkdir()
    (libraries / "six.py").touch()

    def words(*habits, company=1):
        flags = [*EXACT, *REGEX, "--confirm-steps", 20]
        flags += ["--env", f"PYTHONPATH={ROOT / 'tests/support'}:{libraries}"]
        program = [PROGRAM, "{batch}", EDGE, company, f"tag={gpu.folder}/", *habits]
        return [*flags, "--", sys.executable, "-B", *program]

    return words


def diary(gpu, word):
    path = gpu.folder / word
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def most_at_once(gpu):
    return max(map(len, diary(gpu, "together")))


def assert_edge(gpu, report):
    assert report["batch"] == EDGE and verdicts(report)[EDGE + 1] == "oom", report["stderr"]
    assert report["trials"][-1]["confirming"] and not processes_with(f"tag={gpu.folder}/")


def held_because(report):
    return next(note for note in report["notes"] if note.startswith("--jobs is held to"))


@pytest.mark.parametrize("start", ["auto", "cold"])
def test_trials_run_side_by_side_and_end_at_the_edge(gpu, find, command, start):
    report = find.report(*SIM, "--jobs", 3, "--start", start, *command(company=2))
    assert_edge(gpu, report)
    assert 2 <= most_at_once(gpu) <= 3 and not report["risks"]
    assert any(trial["start"] == "warm" for trial in report["trials"]) == (start == "auto")


def test_trials_that_write_through_go_one_at_a_time_by_default(gpu, find, command):
    assert_edge(gpu, find.report(*SIM, *command()))
    assert most_at_once(gpu) == 1


def test_a_trial_that_no_longer_matters_is_stopped(gpu, find, command):
    report = find.report(*SIM, "--jobs", 8, "--start", "cold", *command("dawdles", company=3))
    assert_edge(gpu, report)
    waiting = set(diary(gpu, "dawdling"))
    stopped = re.findall(r"batch (\d+): stopped after .* no longer matters", report["stderr"])
    assert waiting and waiting <= set(map(int, stopped)) and not waiting & set(verdicts(report))


def test_trials_that_get_in_each_others_way_go_one_at_a_time(gpu, find, command):
    report = find.report(*SIM, "--jobs", 4, "--start", "cold", *command("clashes", company=2))
    assert_edge(gpu, report)
    assert "error" not in verdicts(report).values()
    assert "'error' beside others" in held_because(report)


@pytest.mark.parametrize("available_mib, most", [(200, 1), (400, 2)])
def test_the_hosts_memory_bounds_the_jobs(gpu, find, command, available_mib, most):
    (gpu.folder / "meminfo").write_text(
        f"MemTotal: 99999999 kB\nMemAvailable: {available_mib * 1024} kB\n"
    )
    gpu.before = with_mount(f"--bind {gpu.folder}/meminfo /proc/meminfo")
    report = find.report(*SIM, "--jobs", 8, *command("is-heavy", company=most))
    assert_edge(gpu, report)
    assert most_at_once(gpu) == most and f"held to {most}, because a trial takes" in held_because(
        report
    )


def test_a_containers_limit_bounds_them_too(gpu, find, command):
    groups = gpu.folder / "cgroup"
    (groups / "memory").mkdir(parents=True)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (groups / name).write_text(f"{1000 * MIB}\n")
    for name in ("memory.current", "memory/memory.usage_in_bytes"):
        (groups / name).write_text(f"{900 * MIB}\n")
    for name in ("memory.stat", "memory/memory.stat"):
        (groups / name).write_text(
            f"anon 1\ninactive_file {100 * MIB}\ntotal_inactive_file {100 * MIB}\n"
        )
    gpu.before = with_mount(f"--bind {groups} /sys/fs/cgroup")
    report = find.report(*SIM, "--jobs", 8, *command("is-heavy"))
    assert most_at_once(gpu) == 1 and "200 MiB is available" in held_because(report)


def test_a_shared_ledger_keeps_simulated_trials_apart(gpu, find, command):
    report = find.report(*SIM, "--jobs", 3, "--job", "mine", *command())
    assert_edge(gpu, report)
    assert most_at_once(gpu) == 1 and "share one job's" in held_because(report)


def cards_used(gpu):
    return {trial["card"] for trial in diary(gpu, "started")}


def assert_own_cards(gpu, cards):
    assert cards_used(gpu) <= set(cards) and most_at_once(gpu) >= 2
    for together in diary(gpu, "together"):
        assert len({trial["card"] for trial in together}) == len(together)


@pytest.mark.parametrize("visible, cards", [(None, "012"), ("2,0", "20")])
def test_each_trial_has_a_real_card_of_its_own(gpu, find, command, visible, cards):
    report = find.report("--jobs", 4, *command(company=2), **CARDS, CUDA_VISIBLE_DEVICES=visible)
    assert_edge(gpu, report)
    assert_own_cards(gpu, cards)
    assert f"held to {len(cards)}" in held_because(report) and not report["risks"]


def test_a_card_that_is_in_use_is_left_alone(gpu, find, command):
    neighbour = Member(gpu, guarded=False, **CARDS, CUDA_VISIBLE_DEVICES=1)
    assert neighbour.alloc(2) == GRANTED
    report = find.report("--jobs", 3, *command(company=2), **CARDS)
    assert_edge(gpu, report)
    assert_own_cards(gpu, "02")


def test_one_real_card_never_has_two_trials(gpu, find, command):
    report = find.report("--jobs", 3, *command())
    assert_edge(gpu, report)
    assert most_at_once(gpu) == 1 and "one card" in held_because(report)


@pytest.mark.parametrize("card", "02")
def test_a_program_that_names_its_own_card_goes_one_at_a_time(gpu, find, command, card):
    report = find.report("--jobs", 3, *command(f"picks-{card}"), **CARDS)
    assert_edge(gpu, report)
    # Once it has been found out, trials are given no card.
    later = [crowd for crowd in diary(gpu, "together") if any(not one["card"] for one in crowd)]
    assert set(map(len, later)) == {1} and "chooses its card" in held_because(report)
    assert not report["risks"]


@pytest.mark.parametrize("flags, env", [(SIM, {}), ([], CARDS)], ids=["simulated", "real"])
@pytest.mark.parametrize("later_jobs", [1, 3])
def test_a_search_is_resumed_with_any_number_of_jobs(gpu, find, command, flags, env, later_jobs):
    program = command("stops-at-five")
    search = find.start(*flags, "--jobs", 3, "--output-dir", "saved", *program, **env)
    wait_until((gpu.folder / "stopped").exists)
    search.send_signal(signal.SIGINT)
    assert "--resume" in gpu.finish(search).stderr and not processes_with(f"tag={gpu.folder}/")
    (gpu.folder / "go on").touch()
    report = find.report(*flags, "--jobs", later_jobs, "--resume", "saved", *program, **env)
    assert_edge(gpu, report)
    assert int(re.search(r"resuming after (\d+)", report["stderr"])[1]) >= 2
    assert flags or None not in cards_used(gpu)


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--jobs", 0], "--jobs"),
        (["--jobs", 65], "64"),
        (["--jobs", "many"], "--jobs"),
        (["--jobs", 2, "--goal", "fastest"], "speeds"),
        (["--jobs", 2, "--launcher", "env"], "--launcher"),
        (["--start", "hot"], "cold"),
    ],
)
def test_what_cannot_work_is_refused(find, flags, cause):
    assert cause in find.fails(*flags, *find.trainee())


def test_each_trial_tells_the_time_spent(find, clock, command):
    report = find.report(*SIM, *command("takes-a-while"), **clock.env())
    lines = [line for line in report["stderr"].splitlines() if re.match(r"bsguard: batch \d", line)]
    times = [re.search(r"; ([\d.]+) (s|min) spent$", line) for line in lines]
    # The text is rounded down, and the command itself takes some time between trials.
    sums = itertools.accumulate(trial["seconds"] for trial in report["trials"])
    for count, (total, time) in enumerate(zip(sums, times, strict=True), 1):
        assert 2 * count <= total < (float(time[1]) + 1) * (60 if time[2] == "min" else 1)
