"""--jobs: trials side by side, on the simulator or each on a card of its own; and the time left."""

import itertools
import re
import signal
import sys
from collections import namedtuple

import pytest
from finding import EXACT, REGEX, processes_with, verdicts
from harness import MIB, ROOT, wait_until
from members import GRANTED, Member, with_mount

pytestmark = pytest.mark.sim_only("needs several cards")

# The peak is no straight line, so that a search has many sizes to try.
PROGRAM = """
import os, sys, time
from loop import Loop
batch = int(sys.argv[1])
def note(word):
    with open("diary", "a") as diary:
        print(time.monotonic(), word, batch, os.environ.get("CUDA_VISIBLE_DEVICES"), file=diary)
note("start")
{first}
loop = Loop(batch)
loop.start()
time.sleep(0.4)
note("end")
if batch > 37:
    loop.need(100)
for step in range(1, 10**9):
    loop.step(2 + 2 * (batch // 8))
    print("step", step, flush=True)
"""
EDGE = 37
SIM = ["--sim", "1G"]
CARDS = {"BSSIM_COUNT": 3, "BSSIM_MEMORY": 64 * MIB}
Event = namedtuple("Event", "time word batch card")


@pytest.fixture
def command(gpu):
    def write(first=""):
        (gpu.folder / "train.py").write_text(PROGRAM.format(first=first))
        flags = [*EXACT, *REGEX, "--confirm-steps", 20]
        flags += ["--env", f"PYTHONPATH={ROOT / 'tests/support'}"]
        return [*flags, "--", sys.executable, "-B", "train.py", "{batch}", f"tag={gpu.folder}/"]

    return write


def diary(gpu):
    return [Event(*line.split()) for line in (gpu.folder / "diary").read_text().splitlines()]


def overlaps(gpu):
    """The sets of trials that were under way at one moment, of those that were not stopped."""
    events, running, found = diary(gpu), [], []
    for i, event in enumerate(events):
        later = [e.word for e in events[i + 1 :] if e.batch == event.batch]
        if event.word == "end":
            running = [other for other in running if other.batch != event.batch]
        elif later[:1] == ["end"]:
            found.append(running := [*running, event])
    return found


def most_at_once(gpu):
    return max(map(len, overlaps(gpu)))


def assert_edge(gpu, report):
    assert report["batch"] == EDGE and verdicts(report)[EDGE + 1] == "oom", report["stderr"]
    assert report["trials"][-1]["confirming"] and not processes_with(f"tag={gpu.folder}/")


def held_because(report):
    return next(note for note in report["notes"] if note.startswith("--jobs is held to"))


@pytest.mark.parametrize("start", ["auto", "cold"])
def test_trials_run_side_by_side_and_end_at_the_edge(gpu, find, command, start):
    report = find.report(*SIM, "--jobs", 3, "--start", start, *command())
    assert_edge(gpu, report)
    assert 2 <= most_at_once(gpu) <= 3 and not report["risks"]
    assert any(trial["start"] == "warm" for trial in report["trials"]) == (start == "auto")


def test_one_job_is_the_default(gpu, find, command):
    assert_edge(gpu, find.report(*SIM, *command()))
    assert most_at_once(gpu) == 1


def test_a_trial_that_no_longer_matters_is_stopped(gpu, find, command):
    """Of two sizes that will both fail, the larger would take ten minutes to do so."""
    first = f"""
while any({EDGE} < int(name[8:]) < batch for name in os.listdir() if name.startswith("failing-")):
    note("waits"); time.sleep(600)
open(f"failing-{{batch}}", "w")
"""
    first = "time.sleep(0.2 if batch < 40 else 0.3 - 4 / batch)" + first
    report = find.report(*SIM, "--jobs", 8, "--start", "cold", *command(first))
    assert_edge(gpu, report)
    waiting = {int(event.batch) for event in diary(gpu) if event.word == "waits"}
    stopped = re.findall(r"batch (\d+): stopped after .* no longer matters", report["stderr"])
    assert waiting and waiting <= set(map(int, stopped)) and not waiting & set(verdicts(report))


def test_trials_that_get_in_each_others_way_go_one_at_a_time(gpu, find, command):
    first = """
import fcntl
fcntl.lockf(port := open("port", "a+"), fcntl.LOCK_SH)
time.sleep(0.5)
try:
    fcntl.lockf(port, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    time.sleep(1)
    raise
"""
    report = find.report(*SIM, "--jobs", 4, "--start", "cold", *command(first))
    assert_edge(gpu, report)
    assert "error" not in verdicts(report).values()
    assert "'error' beside others" in held_because(report)


@pytest.mark.parametrize("available_mib, most", [(200, 1), (400, 2)])
def test_the_hosts_memory_bounds_the_jobs(gpu, find, command, available_mib, most):
    (gpu.folder / "meminfo").write_text(
        f"MemTotal: 99999999 kB\nMemAvailable: {available_mib * 1024} kB\n"
    )
    gpu.before = with_mount(f"--bind {gpu.folder}/meminfo /proc/meminfo")
    report = find.report(*SIM, "--jobs", 8, *command("data = b'x' * (120 << 20)"))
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
    report = find.report(*SIM, "--jobs", 8, *command("data = b'x' * (120 << 20)"))
    assert most_at_once(gpu) == 1 and "200 MiB is available" in held_because(report)


def test_a_shared_ledger_keeps_simulated_trials_apart(gpu, find, command):
    report = find.report(*SIM, "--jobs", 3, "--job", "mine", *command())
    assert_edge(gpu, report)
    assert most_at_once(gpu) == 1 and "share one job's" in held_because(report)


def assert_own_cards(gpu, cards):
    assert {event.card for event in diary(gpu)} <= set(cards) and most_at_once(gpu) >= 2
    assert all(len({e.card for e in together}) == len(together) for together in overlaps(gpu))


@pytest.mark.parametrize("visible, cards", [(None, "012"), ("2,0", "20")])
def test_each_trial_has_a_real_card_of_its_own(gpu, find, command, visible, cards):
    report = find.report("--jobs", 4, *command(), **CARDS, CUDA_VISIBLE_DEVICES=visible)
    assert_edge(gpu, report)
    assert_own_cards(gpu, cards)
    assert f"held to {len(cards)}" in held_because(report) and not report["risks"]


def test_a_card_that_is_in_use_is_left_alone(gpu, find, command):
    neighbour = Member(gpu, guarded=False, **CARDS, CUDA_VISIBLE_DEVICES=1)
    assert neighbour.alloc(2) == GRANTED
    report = find.report("--jobs", 3, *command(), **CARDS)
    assert_edge(gpu, report)
    assert_own_cards(gpu, "02")


def test_one_real_card_never_has_two_trials(gpu, find, command):
    report = find.report("--jobs", 3, *command())
    assert_edge(gpu, report)
    assert most_at_once(gpu) == 1 and "one card" in held_because(report)


@pytest.mark.parametrize("card", "02")
def test_a_program_that_names_its_own_card_goes_one_at_a_time(gpu, find, command, card):
    first = f"os.environ['CUDA_VISIBLE_DEVICES'] = '{card}'"
    report = find.report("--jobs", 3, *command(first), **CARDS)
    assert_edge(gpu, report)
    assert most_at_once(gpu) == 1 and "chooses its card" in held_because(report)
    assert not report["risks"]


@pytest.mark.parametrize("flags, env", [(SIM, {}), ([], CARDS)], ids=["simulated", "real"])
@pytest.mark.parametrize("later_jobs", [1, 3])
def test_a_search_is_resumed_with_any_number_of_jobs(gpu, find, command, flags, env, later_jobs):
    search = find.start(*flags, "--jobs", 3, "--output-dir", "saved", *command(), **env)
    wait_until(lambda: (gpu.folder / "diary").exists() and len(diary(gpu)) >= 9)
    search.send_signal(signal.SIGINT)
    assert "--resume" in gpu.finish(search).stderr and not processes_with(f"tag={gpu.folder}/")
    report = find.report(*flags, "--jobs", later_jobs, "--resume", "saved", *command(), **env)
    assert_edge(gpu, report)
    assert int(re.search(r"resuming after (\d+)", report["stderr"])[1]) >= 2
    assert flags or "None" not in {event.card for event in diary(gpu)}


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


def test_each_trial_tells_the_time_spent_and_left(gpu, find, command):
    report = find.report(*SIM, *command())
    lines = [line for line in report["stderr"].splitlines() if re.match(r"bsguard: batch \d", line)]
    times = [re.search(r"; ([\d.]+) (m?s) spent(?:, about (\d+) s left)?$", line) for line in lines]
    spent = [float(time[1]) / (1000 if time[2] == "ms" else 1) for time in times]
    assert [bool(time[3]) for time in times] == [True] * (len(report["trials"]) - 1) + [False]
    # The text is rounded down, and the command itself takes some time between trials.
    sums = itertools.accumulate(trial["seconds"] for trial in report["trials"])
    assert all(0.4 <= total < shown + 1 for total, shown in zip(sums, spent, strict=True))
