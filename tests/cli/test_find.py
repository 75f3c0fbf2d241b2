"""The search: its answer, its flags, and each way in which it ends without one."""

import csv
import json
import os
import re
import shlex
from pathlib import Path

import pytest
from finding import EDGE, EXACT, REGEX, last_line, only, verdicts, warned
from harness import MIB, wait_until
from pacing import TIMEOUT


def test_stdout_holds_the_batch_alone_and_stderr_the_table(find):
    result = find.run(*EXACT, *find.trainee("print=steps"))
    assert (result.returncode, result.stdout) == (0, f"{EDGE}\n")
    assert "peak memory" in result.stderr and "samples/s" in result.stderr
    assert re.match(f"bsguard: Use batch {EDGE} .* was confirmed over", last_line(result.stderr))
    assert "\033" not in result.stderr and "loss" not in result.stderr


def test_the_answer_passed_and_the_next_size_failed(find):
    report = find.report(*EXACT, *find.trainee())
    assert (report["schema"], report["batch"], report["clean_batch"]) == (1, EDGE, EDGE)
    assert (report["simulated"], report["warnings"]) == (False, [])
    assert verdicts(report)[EDGE + 1] == "oom"
    last = report["trials"][-1]
    assert (last["batch"], last["verdict"], last["peak_bytes"]) == (EDGE, "fits", 64 * MIB)
    assert last["confirming"] and last["steps"] >= 100


@pytest.mark.parametrize("flags, batch", [([], 43), (["--headroom", "20M"], 36)])
def test_headroom_is_kept_back(find, flags, batch):
    assert find.report("--limit", "100M", *flags, *find.trainee("steps=0"))["batch"] == batch


@pytest.mark.parametrize(
    "flags, batch, allowed",
    [
        (["--multiple-of", 8], 24, lambda size: size % 8 == 0),
        (["--divides", 100], 25, lambda size: 100 % size == 0),
        (["--min-batch", 20], EDGE, lambda size: size >= 20),
        (["--max-batch", 10], 10, lambda size: size <= 10),
        (["--prefer", 16], 16, lambda size: size == 16),
        (["--prefer", 40], EDGE, lambda size: size <= 40),
    ],
)
def test_only_allowed_sizes_are_run(find, flags, batch, allowed):
    report = find.report(*EXACT, *flags, *find.trainee("steps=0"))
    assert report["batch"] == batch
    assert all(map(allowed, verdicts(report)))


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--limit", "8X"], "--limit"),
        (["--headroom", "lots"], "--headroom"),
        (["--limit", "64M", "--headroom", "1G"], "leaves nothing"),
        (["--timeout", "soon"], "--timeout"),
        (["--min-batch", 9, "--max-batch", 3], "--min-batch"),
        (["--prefer", 7, "--multiple-of", 2], "ruled out"),
        (["--goal", "best"], "neither max nor fastest"),
        (["--goal", "fastest", "--sim", "24G"], "needs a real GPU"),
        (["--step-regex", "step ("], "not a regular expression"),
        (["--env", "NOVALUE"], "NAME=VALUE"),
        (["--env", "BSGUARD_LIMIT=1G"], "give it as a flag"),
        (["--csv", "/missing/table.csv"], "cannot write"),
        (["--launcher", "srun 'open"], "--launcher"),
        (["--resume", "."], "search.json"),
    ],
)
def test_a_bad_flag_is_named_before_any_trial(find, flags, cause):
    messages = find.fails(*flags, *find.trainee())
    assert cause in messages
    assert not list(find.gpu.folder.glob("bsguard-find-*"))


def test_a_command_with_no_placeholder_is_refused(find):
    assert "no {batch}" in find.fails("--", find.program, "batch=4")


def test_a_program_that_cannot_run(find):
    assert "no-such-program" in find.fails("--", "no-such-program", "{batch}", code=127)
    script = find.gpu.folder / "train.sh"
    script.write_text("#!/no/such/shell\n")
    assert "permission denied" in find.fails("--", script, "{batch}", code=126)
    script.chmod(0o755)
    assert "train.sh" in find.fails("--", script, "{batch}", code=127)


def test_a_program_that_allocates_nothing(find):
    assert "allocated no GPU memory" in find.fails("--", "echo", "{batch}")


def test_a_crash_shows_the_end_of_the_output_and_where_it_is_kept(find):
    script = "$T steps=0; seq 100; echo 'KeyError: lr'; exit 3"
    report = find.report(*EXACT, *find.shell(script), code=125)
    trial = report["trials"][0]
    assert (report["batch"], trial["verdict"]) == (None, "error")
    assert [trial["verdict"] for trial in report["trials"]].count("error") == 2
    assert "--multiple-of or --min-batch" in report["stderr"]
    assert report["error"].endswith("exited with code 3: KeyError: lr")
    assert last_line(report["stderr"]).endswith(report["error"])
    assert "KeyError: lr" in report["stderr"] and trial["log"] in report["stderr"]
    assert "\n1\n2\n" in Path(trial["log"]).read_text()


def test_a_program_that_hangs(find, clock):
    messages = find.fails(*EXACT, *TIMEOUT, *find.shell("$T steps=0; $T only=hang"), **clock.env())
    assert "timed out" in messages


def test_nothing_fits(find):
    assert "even the smallest batch, 1," in find.fails(*EXACT, *find.trainee("fixed=64"), code=1)
    report = find.report(*EXACT, *find.trainee("fixed=64"), code=1)
    assert report["batch"] is None and report["clean_batch"] is None


@pytest.mark.parametrize("setting", ["batch=4", "data=1"])
def test_memory_that_does_not_grow_ends_the_search(find, setting):
    messages = find.fails(*EXACT, *find.trainee(setting, "steps=0"))
    for cause in ["does not grow", "{batch}", "data set", "JAX", "TensorFlow"]:
        assert cause in messages


@pytest.mark.parametrize(
    "flags, output",
    [([], "none"), (REGEX, "steps"), (["--step-regex", r"(\d+)/\d+ \["], "bar")],
)
def test_a_batch_that_runs_no_steps_is_empty(find, flags, output):
    command = find.trainee("data=20", "drop_last=1", f"print={output}")
    report = find.report(*EXACT, *flags, *command)
    assert (report["batch"], verdicts(report)[21]) == (20, "empty")
    assert warned(report, "'empty' at batch 21")


@pytest.mark.parametrize("way", ["cudnn", "abort", "segfault"])
def test_any_bad_ending_after_a_refusal_is_oom(find, way):
    report = find.report(*EXACT, *find.shell(f"ulimit -c 0; exec $T steps=0 on_oom={way}"))
    assert (report["batch"], verdicts(report)[EDGE + 1]) == (EDGE, "oom")


def test_a_hang_after_a_refusal_is_oom(find, clock):
    report = find.report(*EXACT, *only(40), *find.trainee("on_oom=hang"), code=1, **clock.env())
    assert verdicts(report) == {40: "oom"}


@pytest.mark.parametrize(
    "line, verdict",
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "oom"),
        ("bsguard: CUDA out of memory", "error"),
        ("fork: out of memory", "error"),
    ],
)
def test_only_a_frameworks_message_stands_in_for_a_refusal(find, line, verdict):
    script = f"$T steps=0; [ {{batch}} -le 10 ] || {{ echo '{line}'; exit 1; }}"
    report = find.report(*EXACT, *find.shell(script))
    assert (report["batch"], verdicts(report)[11]) == (10, verdict)
    assert warned(report, "'error' at batch 11") == (verdict == "error")


@pytest.mark.parametrize(
    "death, signal",
    [
        ("kill -KILL $$", "SIGKILL"),
        ("echo 'DataLoader worker (pid 7) is killed by signal: Killed.'; exit 1", "signal: Killed"),
    ],
)
def test_death_from_host_memory_is_an_error_even_after_a_retry(find, death, signal):
    report = find.report(*EXACT, *only(EDGE), *find.shell(f"$T steps=0 cache=8; {death}"), code=125)
    (trial,) = report["trials"]
    assert trial["refusals"] and trial["verdict"] == "error" and signal in trial["detail"]


def test_allocator_retries_are_flagged_with_the_clean_batch(find):
    report = find.report(*EXACT, *find.trainee("cache=8", "steps=0"))
    assert (report["batch"], verdicts(report)[EDGE]) == (EDGE, "recovered")
    assert verdicts(report)[report["clean_batch"]] == "fits" and report["clean_batch"] <= 24
    assert warned(report, f"largest that ran without them, is {report['clean_batch']}")


def test_a_skipped_batch_is_oom(find):
    report = find.report(
        *EXACT, "--min-batch", EDGE, "--max-batch", 30, *find.trainee("on_oom=skip")
    )
    assert (report["batch"], verdicts(report)[EDGE + 1]) == (EDGE, "oom")


def test_a_program_still_dying_of_a_refusal_has_not_recovered(find):
    command = find.trainee("late_step=14", "late=64", "on_oom=linger", "print=steps", "step_us=0")
    result = find.run("--sim", "64M", *only(2), *REGEX, "--json", "-", *command)
    # The steps and the refusal come within microseconds, so it is rarely stopped between them.
    assert verdicts(json.loads(result.stdout))[2] in ("oom", "fits")


def test_the_answer_was_run_even_where_a_smaller_size_fails(find):
    script = "case {batch} in 2[0-7]) $T fixed=64;; *) $T steps=0;; esac"
    report = find.report(*EXACT, *find.shell(script))
    assert verdicts(report)[report["batch"]] == "fits"
    assert verdicts(report)[report["batch"] + 1] == "oom"


@pytest.mark.sim_only("needs a card of a known size")
def test_the_default_limit_is_what_a_neighbour_leaves_free(find):
    start_neighbour(find, 64)
    report = find.report("--headroom", 0, *find.trainee("steps=0"), BSSIM_MEMORY=128 * MIB)
    assert (report["limit_bytes"], report["batch"], report["warnings"]) == (64 * MIB, EDGE, [])


@pytest.mark.sim_only("needs a driver with no NVML")
def test_free_memory_is_read_without_nvml_too(find):
    folder = find.gpu.folder
    (folder / "libcuda.so.1").symlink_to(find.gpu.build / "sim/libcuda.so.1")
    libraries = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', folder)}"
    env = {"LD_LIBRARY_PATH": libraries, "BSSIM_MEMORY": 64 * MIB}
    assert find.report("--headroom", 0, *find.trainee("steps=0"), **env)["batch"] == EDGE


@pytest.mark.sim_only("needs a card of a known size")
def test_resuming_keeps_the_default_limit_that_the_search_began_with(find):
    command, env = find.trainee("steps=0"), {"BSSIM_MEMORY": 128 * MIB}
    find.report("--output-dir", "out", *command, **env)
    start_neighbour(find, 2)
    for _ in range(2):
        assert find.report("--resume", "out", *command, **env)["limit_bytes"] == 128 * MIB
    assert "the limit differs" in find.fails("--resume", "out", "--limit", "64M", *command, **env)


def start_neighbour(find, held_mib):
    env = find.gpu.env(guarded=False, BSSIM_MEMORY=128 * MIB)
    settings = ["batch=1", f"fixed={held_mib}", "sample=0", "print=bar", "step_us=100000"]
    assert find.gpu.start(find.program, *settings, env=env).stderr.read(1)


@pytest.mark.sim_only("needs a card of a known size")
def test_a_refusal_by_the_driver_is_retried_once_and_blamed_on_a_neighbour(find):
    start_neighbour(find, 80)
    report = find.report(*EXACT, *find.trainee("steps=0"), BSSIM_MEMORY=128 * MIB)
    assert report["batch"] == 20 and warned(report, "neighbour interfered: at batch 21")
    assert len(list(Path(report["output_dir"]).glob("*-batch-21"))) == 2


@pytest.mark.sim_only("needs memory that comes back late")
def test_the_next_trial_waits_for_memory_to_come_back(find):
    env = {"BSSIM_MEMORY": 64 * MIB, "BSSIM_LINGER_MS": 300}
    report = find.report(
        "--headroom", 0, "--min-batch", EDGE, "--max-batch", 29, *find.trainee(), **env
    )
    assert (report["batch"], report["warnings"]) == (EDGE, [])
    assert "once more" not in report["stderr"]


@pytest.mark.sim_only("needs two cards")
def test_each_device_has_its_own_limit(find):
    flags = ["--limit", "0=32M,1=64M", "--headroom", 0]
    report = find.report(*flags, *find.trainee("device=1", "steps=0"), BSSIM_COUNT=2)
    assert (report["batch"], report["limit_bytes"]) == (EDGE, 64 * MIB)


@pytest.mark.parametrize("flags", [[], ["--limit", "1G"]])
def test_a_search_stays_within_an_inherited_limit(find, flags):
    gpu, command = find.gpu, find.gpu.build / "bsguard"
    search = [command, "find", *flags, "--headroom", 0, *find.trainee("steps=0")]
    result = gpu.run(command, "run", "--limit", "64M", "--", *search, guarded=False, TMPDIR=".")
    assert result.stdout == f"{EDGE}\n", result.stderr


@pytest.mark.sim_only("hides the simulator")
def test_no_gpu_points_to_the_simulator(find):
    assert "--sim" in find.fails(*find.trainee(), CUDA_VISIBLE_DEVICES="")


def test_advice_keeps_the_global_batch_and_is_not_applied(find):
    advice = ["--global-batch", 96, "--base-batch", 24, "--base-lr", "0.001", "--lr-rule", "sqrt"]
    report = find.report(*EXACT, *advice, *find.trainee("steps=0"))
    assert (report["batch"], report["micro_batch"], report["accumulation_steps"]) == (EDGE, 24, 4)
    assert (report["effective_batch"], report["learning_rate"]) == (96, pytest.approx(0.002))
    assert "0.002" in report["stderr"]


def test_find_then_train(find):
    command = shlex.quote(str(find.gpu.build / "bsguard"))
    train = f"{shlex.quote(str(find.program))} steps=200 step_us=0 print=steps"
    recipe = f"""
        B=$({command} find --limit 64M --prefer 64 --divides 64 -- {train} batch={{batch}}) || exit
        echo "batch $B, accumulate $((64 / B))"
        {command} run --limit 64M -- {train} batch=$B"""
    result = find.gpu.run("sh", "-c", recipe, guarded=False, TMPDIR=".")
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("batch 16, accumulate 4\n") and "step 200 " in result.stdout


def test_reports_are_written_beside_the_answer(find):
    files = ["--json", "r.json", "--csv", "r.csv", "--html", "r.html"]
    result = find.run(*EXACT, *files, *find.trainee("steps=0", "<script>"))
    assert result.stdout == f"{EDGE}\n"
    folder = find.gpu.folder
    with open(folder / "r.csv", newline="") as table:
        rows = {int(row["batch"]): row["verdict"] for row in csv.DictReader(table)}
    assert rows.items() >= verdicts(json.loads((folder / "r.json").read_text())).items()
    assert "&lt;script&gt;" in (folder / "r.html").read_text()


@pytest.mark.sim_only("only the simulator reads bytes both ways")
@pytest.mark.parametrize(
    "settings, code",
    [
        (["if_one=14"], 0),
        (["if_zero=14"], 0),
        (["if_one=14", "cache=8"], 0),
        (["if_zero=14", "cache=8"], 0),
        (["fixed=0", "sample=0"], 125),
    ],
)
def test_every_form_gives_a_trial_the_same_verdict_and_peak(find, settings, code):
    flags = ["--sim", "68M", "--headroom", 0, "--overhead", "4M", "--csv", "r.csv"]
    report = find.report(*flags, *find.trainee(*settings), code=code)
    with open(find.gpu.folder / "r.csv", newline="") as table:
        rows = list(csv.DictReader(table))
    trials = sorted(report["trials"], key=lambda trial: trial["batch"])
    keys = ["batch", "verdict", "peak_bytes", "steps", "detail"]
    assert [[row[key] for key in keys] for row in rows] == [
        [str(trial[key]) for key in keys] for trial in trials
    ]
    shown = re.findall(r"^ +(\d+)  (\w+) +([\d.]+) MiB", report["stderr"], re.M)
    assert set(shown) <= {
        (str(t["batch"]), t["verdict"], str(t["peak_bytes"] >> 20)) for t in trials
    }
    if code == 0:
        (answer,) = [row for row in rows if row["remark"] == "the answer"]
        assert (answer["batch"], answer["verdict"], str(int(answer["peak_bytes"]) >> 20)) in shown
        passes = [t for t in trials if t["batch"] == report["batch"] and t["steps"] > 100]
        is_recovered = any(trial["verdict"] == "recovered" for trial in passes)
        assert (answer["verdict"] == "recovered") == is_recovered
        assert is_recovered or int(answer["peak_bytes"]) == max(t["peak_bytes"] for t in passes)


def interrupted_search(find):
    """Returns the arguments of a search that was stopped in its third trial."""
    gate = "echo {batch} >> ran; [ $(wc -l < ran) != 3 ] || sleep 600"
    command = find.shell(f"{gate}; $T steps=0")
    search, ran = find.start(*EXACT, "--output-dir", "a/b", *command), find.gpu.folder / "ran"
    wait_until(lambda: ran.exists() and len(ran.read_text().split()) == 3)
    search.terminate()
    result = find.gpu.finish(search)
    assert result.stdout == "" and "--resume" in result.stderr
    return command


def test_resuming_runs_no_finished_trial_again(find):
    command = interrupted_search(find)
    report = find.report("--limit", "65536K", "--headroom", 0, "--resume", "a/b", *command)
    ran = [int(size) for size in (find.gpu.folder / "ran").read_text().split()]
    assert report["batch"] == EDGE
    assert [trial["batch"] for trial in report["trials"]] == ran[:2] + ran[3:]


def test_resuming_refuses_another_search_and_loses_nothing(find):
    command = interrupted_search(find)
    path = find.gpu.folder / "a/b/search.json"
    saved, resume = path.read_text(), ["--resume", "a/b"]
    assert "the command differs" in find.fails(*EXACT, *resume, *find.trainee())
    assert "the limit differs" in find.fails("--limit", "1G", "--headroom", 0, *resume, *command)
    assert "--headroom differs" in find.fails("--limit", "64M", *resume, *command)
    assert "already holds a search" in find.fails(*EXACT, "--output-dir", "a/b", *command)
    assert path.read_text() == saved
    for text, cause in [
        (saved.replace('"version": 1', '"version": 2'), "version 2"),
        (saved.replace('"fits"', '"maybe"'), "trial 1"),
        (saved[:200], "cannot read"),
        ("{}", "is not a 'bsguard search' file"),
    ]:
        path.write_text(text)
        assert cause in find.fails(*EXACT, *resume, *command)


def test_resuming_retries_the_trial_that_ended_a_search(find):
    command = find.shell("cat data.txt && $T steps=0")
    find.fails("--max-batch", 4, "--output-dir", "out", *command)
    (find.gpu.folder / "data.txt").touch()
    assert find.report("--max-batch", 4, "--resume", "out", *command)["batch"] == 4
