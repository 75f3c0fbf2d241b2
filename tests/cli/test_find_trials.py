"""What a trial is given, where it runs, and that nothing of it is left afterwards."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from finding import EDGE, EXACT, REGEX, in_own_network, only, processes_with, verdicts
from harness import MIB, wait_until
from members import GRANTED, Member, with_mount


@pytest.fixture
def tag(gpu):
    """A word by which a test's own processes can be told from all others."""
    return f"tag={gpu.folder}/"


def log_of(report):
    return Path(report["trials"][0]["log"]).read_text()


def test_placeholders_are_filled_in_anywhere_and_other_braces_stay(find):
    script = 'echo "$1 $2 $SIZE"; $T steps=0'
    words = ["sh", "data.bs={batch}x{batch}", '{"lr":{x}}${batch}']
    report = find.report(*EXACT, *only(7), "--env", "SIZE=<{batch}>", *find.shell(script), *words)
    assert 'data.bs=7x7 {"lr":{x}}${batch} <7>\n' in log_of(report)


def test_the_batch_can_come_from_a_variable_alone(find):
    command = ["--", "sh", "-c", '"$0" batch=$B steps=0', find.program]
    assert find.report(*EXACT, "--env", "B={batch}", *command)["batch"] == EDGE


def test_a_preload_given_with_env_does_not_displace_the_guard(find):
    report = find.report(*EXACT, "--env", "LD_PRELOAD=libm.so.6", *find.trainee("steps=0"))
    assert report["batch"] == EDGE


def test_each_trial_gets_a_fresh_folder_that_is_then_removed(find):
    report = find.report(*EXACT, *find.shell("mkdir {tmp}/checkpoints && $T steps=0"))
    assert report["batch"] == EDGE
    assert not list(Path(report["output_dir"]).rglob("checkpoints"))


@pytest.mark.parametrize(
    "name, text",
    [
        ("run.yaml", "size: {batch}\nlr: ${base.lr}\nsteps: ${batch}\n"),
        ("run.yaml", "\ufeffsize: {batch}\r\nname: caf\u00e9\r\n"),
        ("my run.json", '\ufeff{\r\n "data": {"size":{batch}}\r\n}'),
    ],
)
def test_a_template_is_seen_with_only_the_batch_changed(find, name, text):
    template = find.gpu.folder / name
    template.write_bytes(text.encode())
    script = 'cp "$1" seen; "$0" steps=0 batch=$(sed -n "s/.*size[^0-9]*\\([0-9]*\\).*/\\1/p" "$1")'
    command = ["--", "sh", "-c", f'basename "$1"; {script}', find.program, "{config}"]
    report = find.report(*EXACT, "--template", name, *command)
    assert report["batch"] == EDGE and log_of(report).startswith(f"{name}\n")
    filled = text.replace("{batch}", str(report["trials"][-1]["batch"]), 1)
    assert (find.gpu.folder / "seen").read_bytes() == filled.encode()
    assert template.read_bytes() == text.encode()


@pytest.mark.parametrize(
    "content, argument, cause",
    [
        (b"size: 4", "{config}", "has no {batch}"),
        ("size: {batch}".encode("utf-16"), "{config}", "UTF-8"),
        (None, "{config}", "cannot read"),
    ],
)
def test_a_template_that_cannot_work_is_refused(find, content, argument, cause):
    if content:
        (find.gpu.folder / "run.yaml").write_bytes(content)
    assert cause in find.fails("--template", "run.yaml", "--", "cat", argument)


def test_pythons_prints_are_not_held_back(find):
    def prints_and_waits(loop):
        loop.start()
        for step in range(9):
            loop.step()
            print("step", step)
        time.sleep(600)

    flags = ["--sim", "64M", *only(1), "--steps", 5, "--confirm-steps", 0, "--timeout", 60, *REGEX]
    assert find.report(*flags, *find.script(prints_and_waits), PYTHONUNBUFFERED=None)["batch"] == 1


def test_a_trial_is_stopped_by_sigterm_so_that_no_checkpoint_is_saved(find):
    traps = "trap 'touch checkpoint' INT; trap 'touch terminated; exit' TERM"
    find.report(*only(1), *find.shell(f"{traps}; $T & wait"))
    assert (find.gpu.folder / "terminated").exists()
    assert not (find.gpu.folder / "checkpoint").exists()


def test_no_descendant_outlives_its_trial(find, tag):
    script = f"(setsid $T {tag} &); sleep 600"
    assert find.report(*EXACT, "--prefer", 4, *find.shell(script))["batch"] == 4
    assert not processes_with(tag)
    assert not list(find.gpu.ledgers.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_nothing_is_left_running_after_an_interrupt(find, tag, number):
    script = f"(setsid $T {tag} &); touch started; sleep 600"
    search = find.start("--steps", 0, *find.shell(script))
    wait_until((find.gpu.folder / "started").exists)
    os.killpg(search.pid, number)
    result = find.gpu.finish(search)
    assert (result.returncode, result.stdout) == (-number, "")
    if number == signal.SIGKILL:
        wait_until(lambda: not processes_with(tag))
    else:
        assert not processes_with(tag) and not list(find.gpu.ledgers.iterdir())


@pytest.mark.parametrize("refused", ["hang", "exit"])
def test_one_refused_rank_makes_the_trial_oom(find, clock, tag, refused):
    script = f"$T {tag} steps=0; $T {tag} fixed=64 on_oom={refused} & wait; $T {tag} only=hang"
    report = find.report(*EXACT, *only(2), *find.shell(script), code=1, **clock.env())
    assert verdicts(report) == {2: "oom"} and not processes_with(tag)


@pytest.fixture
def two_nodes(gpu):
    """A launcher that starts one task on each of two nodes, with an environment of their own."""
    path = gpu.folder / "two-nodes"
    path.write_text(
        "#!/bin/sh\nunset BSGUARD_OVERHEAD; cd /\n"
        'for n in 0 1; do SLURMD_NODENAME=n$n RANK=$n "$@" & done; wait\n'
    )
    path.chmod(0o755)
    return ["--launcher", shlex.quote(str(path))]


@pytest.mark.parametrize("flags", [[], REGEX])
def test_the_worst_node_decides(find, two_nodes, tag, flags):
    script = f"if [ $RANK = 0 ]; then $T {tag} print=steps; else $T {tag} fixed=16; fi"
    report = find.report(*EXACT, *two_nodes, *flags, *find.shell(script))
    assert (report["batch"], report["processes"], report["effective_batch"]) == (24, 2, 48)
    assert report["trials"][-1]["peak_bytes"] == 64 * MIB
    assert not processes_with(tag) and not list(find.gpu.ledgers.iterdir())


def test_a_nodes_failure_is_shown_with_its_output(find, two_nodes):
    script = "[ $RANK = 0 ] && exec $T; echo no data on $SLURMD_NODENAME in $PWD; exit 4"
    messages = find.fails(*EXACT, *two_nodes, *find.shell(script))
    assert f"no data on n1 in {find.gpu.folder}" in messages and "code 4" in messages
    assert "no-such" in find.fails(*two_nodes, "--", "no-such", "{batch}", code=127)


@pytest.mark.parametrize(
    "launcher, code, cause",
    [
        ("no-such-launcher -N2", 127, "no-such-launcher"),
        ("sh -c 'echo invalid partition; exit 1'", 125, "invalid partition"),
        ("true", 125, "no node has reported"),
    ],
)
def test_a_launcher_that_starts_nothing(find, launcher, code, cause):
    assert cause in find.fails("--launcher", launcher, *find.trainee(), code=code)


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="needs Debian's openmpi-bin")
@pytest.mark.parametrize("as_launcher", [False, True])
def test_ranks_of_mpirun_share_the_card_and_are_gone_afterwards(find, tag, as_launcher):
    mpirun = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca odls_base_sigkill_timeout 0"
    mpirun += " -np 2"
    if in_own_network(find.gpu, *mpirun.split(), "true").returncode:
        pytest.skip("Open MPI does not start here, as under gVisor")
    _, *rank = find.shell(f"exec $T {tag} fixed=$((8 + 16 * OMPI_COMM_WORLD_RANK)) mark=1")
    command = ["--launcher", mpirun, "--"] if as_launcher else ["--", *mpirun.split()]
    search = [find.gpu.build / "bsguard", "find", *EXACT, "--min-batch", 8, *command, *rank]
    result = in_own_network(find.gpu, *search, TMPDIR=find.gpu.folder)
    assert result.stdout == "8\n", result.stderr
    assert not processes_with(tag)


def test_an_interrupt_ends_the_trial_on_every_node(find, two_nodes, tag):
    search = find.start("--steps", 0, *two_nodes, *find.shell(f"touch started$RANK; $T {tag}"))
    wait_until(lambda: len(list(find.gpu.folder.glob("started?"))) == 2)
    search.send_signal(signal.SIGINT)
    assert find.gpu.finish(search).returncode == -signal.SIGINT
    assert not processes_with(tag) and not list(find.gpu.ledgers.iterdir())


def test_many_workers_leave_a_small_shared_memory_folder_to_the_program(gpu, find):
    small = with_mount(f"-t tmpfs -o size=16m,mode=700 none {gpu.ledgers}")
    workers = "for n in 1 2 3 4 5 6 7 8; do $T steps=50 & done; wait"
    script = f"{workers}; head -c 12M /dev/zero >{gpu.ledgers}/loader && $T steps=3"
    command = [gpu.build / "bsguard", "find", *only(1), "--steps", 1000, *find.shell(script)]
    result = gpu.run(*small, *command, guarded=False, TMPDIR=gpu.folder)
    assert result.stdout == "1\n", result.stderr


def test_a_killed_search_leaves_no_rings_and_no_ledger(gpu, find):
    process = find.start(
        *only(1), *gpu.sim_flags(), *find.shell("$T steps=3; touch ready; sleep 600")
    )
    wait_until((gpu.folder / "ready").exists)
    wait_until(lambda: not list(gpu.ledgers.glob("*/launches-*")))
    process.kill()
    wait_until(lambda: not list(gpu.ledgers.iterdir()))
    wait_until(lambda: [p.name.split("-")[1] for p in gpu.folder.glob("bsguard-*")] == ["find"])


@pytest.mark.sim_only("needs a small card")
@pytest.mark.parametrize("comes_back", [True, False])
def test_a_trial_is_not_over_until_the_card_has_its_memory_back(find, gpu, comes_back):
    card = {"BSSIM_MEMORY": 128 * MIB, "BSSIM_CONTEXT": 0}
    neighbour = Member(gpu, guarded=False, **card)
    script = "$T steps=1; touch ran; until [ -e taken ]; do sleep 0.02; done"
    search = find.start(*EXACT, *only(4), *find.shell(script), **card)
    wait_until((gpu.folder / "ran").exists)
    assert neighbour.alloc(100) == GRANTED
    (gpu.folder / "taken").touch()
    with pytest.raises(subprocess.TimeoutExpired):
        search.wait(1)
    if comes_back:
        neighbour.free()
    result = gpu.finish(search)
    assert (result.returncode, result.stdout) == (0, "4\n"), result.stderr
    assert ("less memory free than at the start" in result.stderr) != comes_back


def test_a_list_of_leaks_at_exit_does_not_hide_the_error_before_it(find, gpu):
    leaks = ["nanobind: leaked 20 functions!", *[' - leaked function "walk"'] * 20]
    (gpu.folder / "said").write_text("\n".join(["RuntimeError: wrong type", *leaks]))
    message = find.fails(*only(1), *find.shell("cat said; false {batch}"))
    assert "  | RuntimeError: wrong type" in message and "leaked" not in message
