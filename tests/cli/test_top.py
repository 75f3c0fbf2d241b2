"""bsguard top: the table, JSON, Prometheus metrics and the live view."""

import fcntl
import os
import pty
import re
import select
import shutil
import signal
import struct
import subprocess
import termios

import pytest
from harness import GIB, MIB, wait_until
from members import GRANTED, REFUSED, TEAM, Member, run_member, set_quota, top

AWKWARD_NAMES = ['a"b\\c', "} 1 # {x", "<b>%s%n", "日本語", "\x9b2J\u202e", "\udcff", "\udcfe"]


@pytest.fixture
def busy(gpu):
    """Two jobs in a group of 1 GiB. The first has held 768 MiB, and was refused once."""
    set_quota(gpu, "1G")
    first = Member(gpu, BSGUARD_JOB="train", BSGUARD_LIMIT="800M", **TEAM)
    assert [first.alloc(mib) for mib in (256, 512, 64)] == [GRANTED, GRANTED, REFUSED]
    first.free()
    second = Member(gpu, BSGUARD_JOB="notebook", **TEAM)
    assert second.alloc(128) == GRANTED
    return first, second


@pytest.fixture
def awkward(gpu):
    program = gpu.folder / '\x1b[2J\n"x'
    program.symlink_to(gpu.program("member"))
    for name in AWKWARD_NAMES:
        process = gpu.start(program, env=gpu.env(BSGUARD_JOB=name, BSGUARD_LIMIT="1G"))
        assert Member.__new__(Member).attach(gpu, process).alloc(2) == GRANTED


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


def test_json_has_groups_jobs_and_processes(gpu, busy):
    first, second = busy
    seen = top(gpu)
    assert (seen["schema"], seen["warnings"]) == (1, [])
    (group,) = seen["groups"]
    assert (group["name"], group["process_count"], group["refusals"]) == ("team", 2, 1)
    (device,) = group["devices"]
    figures = [device[key] for key in ("used_bytes", "peak_bytes", "limit_bytes")]
    assert figures == [384 * MIB, 768 * MIB, GIB]
    assert [(p["pid"], p["job"], p["used_bytes"], p["refusals"]) for p in device["processes"]] == [
        (first.pid, "train", 256 * MIB, 1),
        (second.pid, "notebook", 128 * MIB, 0),
    ]
    limits = {job["name"]: job["devices"][0]["limit_bytes"] for job in seen["jobs"]}
    assert limits == {"notebook": None, "train": 800 * MIB}


def test_each_run_is_shown_once(gpu):
    named, unnamed = run_member(gpu, "--job", "train", "--limit", "1G"), run_member(gpu)
    assert named.alloc(2) == unnamed.alloc(2) == GRANTED
    assert [job["name"].split("-")[0] for job in top(gpu)["jobs"]] == ["run", "train"]


def test_the_dead_are_not_shown(gpu, busy):
    busy[0].kill()
    seen = top(gpu)
    assert [job["name"] for job in seen["jobs"]] == ["notebook"]
    assert seen["groups"][0]["devices"][0]["used_bytes"] == 128 * MIB


def test_the_table_has_bars_peaks_and_refusals(gpu, busy):
    text = gpu.bsguard("top", "--once").stdout
    assert text == gpu.bsguard("top").stdout
    assert "\x1b" not in text
    lines = text.splitlines()
    (team,) = (line for line in lines if line.startswith("group team"))
    bar, figures = re.search(r"\[(.*)\](.*)", team).groups()
    assert figures.split() == "37% 384 MiB 1 GiB 384 MiB - 1 768 MiB".split()
    assert bar.count("#") == pytest.approx(len(bar) * 384 / 1024, abs=1)
    assert bar.index("|") == pytest.approx(len(bar) * 768 / 1024, abs=1)
    (row,) = (line.split() for line in lines if f" {busy[0].pid} " in line)
    assert row[3:] == "member train in team 256 MiB 800 MiB 1 768 MiB".split()


def test_an_empty_or_missing_folder_is_no_error(gpu):
    result = gpu.bsguard("top", "--once", "--dir", "missing")
    assert result.returncode == 0
    assert "No jobs or groups" in result.stdout
    assert not (gpu.folder / "missing").exists()


def test_metrics_replace_the_file_whole(gpu, busy):
    folder = gpu.folder / "textfile"
    folder.mkdir()
    (folder / "gpu.prom").write_text("old")
    (gpu.ledgers / "group-broken").touch()
    with open(folder / "gpu.prom") as earlier_scrape:
        result = gpu.bsguard("top", "--prometheus", folder / "gpu.prom")
        assert earlier_scrape.read() == "old"
    assert (result.returncode, result.stdout) == (0, "")
    assert os.listdir(folder) == ["gpu.prom"]
    seen = samples((folder / "gpu.prom").read_text())
    uuid = top(gpu)["groups"][0]["devices"][0]["uuid"]
    for metric, mib in dict(used=384, peak=768, limit=1024).items():
        labels = f'{{kind="group",name="team",uuid="{uuid}"}}'
        assert seen[f"bsguard_{metric}_bytes{labels}"] == str(mib * MIB)
    assert seen['bsguard_refusals_total{kind="job",name="train"}'] == "1"
    assert seen["bsguard_unreadable_ledgers"] == "1"


def test_metrics_are_rewritten_at_an_interval(gpu):
    path = gpu.folder / "gpu.prom"
    words = ["top", "--prometheus", path, "--interval", "50ms"]
    gpu.start(gpu.build / "bsguard", *words, env=gpu.base_env())
    wait_until(path.exists)
    set_quota(gpu, "1G")
    wait_until(lambda: 'name="team"' in path.read_text())


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool (Debian: prometheus)")
def test_promtool_accepts_the_metrics(gpu, busy, awkward):
    assert gpu.bsguard("top", "--prometheus", "gpu.prom").returncode == 0
    metrics = (gpu.folder / "gpu.prom").read_bytes()
    result = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True)
    assert result.returncode == 0, result.stderr


def test_names_stay_text(gpu, awkward):
    jobs = top(gpu)["jobs"]
    wanted = [name if name < "\ud800" else "\ufffd" for name in AWKWARD_NAMES]
    assert sorted(job["name"] for job in jobs) == sorted(wanted)
    assert jobs[0]["devices"][0]["processes"][0]["command"] == '\x1b[2J\n"x'

    for locale in ("C", "C.UTF-8"):
        table = gpu.bsguard("top", "--once", LC_ALL=locale).stdout
        processes, jobs = (part.splitlines() for part in table.split("\n\n")[2:4])
        assert len(processes) == len(jobs) == 1 + len(AWKWARD_NAMES)
        assert table.replace("\n", "").isprintable()
        assert "job <b>%s%n" in table
        assert r'\x1b[2J\x0a"x' in table
        assert ("日本語" in table) == (locale != "C")

    metrics = samples(gpu.bsguard("top", "--prometheus", "-").stdout)
    assert sum(key.startswith("bsguard_processes{") for key in metrics) == len(AWKWARD_NAMES)
    assert r'bsguard_processes{kind="job",name="a\"b\\c"}' in metrics


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--prometheus", "missing/gpu.prom"], "No such file"),
        (["--prometheus", "sim"], "not a plain file"),
        (["--prometheus", "-", "--json", "-"], "cannot both"),
        (["--interval", "1ms"], "the least is 50ms"),
        (["--interval", "soon"], "does not start with a number"),
        (["--once", "--interval", "1s"], "cannot go with"),
        (["team"], "takes no argument"),
    ],
)
def test_bad_input_is_named(gpu, words, cause):
    result = gpu.bsguard("top", *words)
    assert result.returncode == 125
    assert cause in result.stderr


@pytest.mark.parametrize("ending", ["q", signal.SIGINT, signal.SIGTERM])
def test_the_live_view_follows_changes_and_restores_the_terminal(gpu, busy, ending):
    keyboard, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 8, 80, 0, 0))
    modes = termios.tcgetattr(terminal)
    process = gpu.start(
        *[gpu.build / "bsguard", "top", "--interval", "50ms"],
        env=gpu.base_env(TERM="xterm"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
    )

    def read_until(text):
        shown = bytearray()

        def has_come():
            while select.select([keyboard], [], [], 0)[0]:
                shown.extend(os.read(keyboard, 65536))
            return text in shown

        wait_until(has_come)
        return shown

    assert b"job train" not in read_until(b"1-6 of ")
    busy[1].alloc(128)
    read_until(b"512 MiB")
    os.write(keyboard, b"\x1b[B" * 30)
    read_until(b"job train")
    if ending == "q":
        os.write(keyboard, b"q")
    else:
        process.send_signal(ending)
    read_until(b"\x1b[?25h\x1b[?1049l")
    assert process.wait() == (0 if ending == "q" else -ending)
    assert termios.tcgetattr(terminal) == modes
    os.close(keyboard)
    os.close(terminal)
