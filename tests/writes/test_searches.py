"""find, sweep and torture leave the user's files, caches and disks as they were."""

import json
import os
import shlex
import signal
import sys

import pytest
from finding import EDGE, processes_with, warned
from harness import wait_until
from members import need
from private import TRAIN

# As a trainer that resumes, and keeps only its newest checkpoint.
SAVES = """
import os, shutil
assert sorted(os.listdir("out")) == ["step1"] and open("out/step1/model.pt").read() == "precious"
os.rename("out/step1", "out/step2")
open("out/step2/model.pt", "w").write("junk")
shutil.rmtree("logs")
"""


def with_library(home):
    """A script's first lines. With no well-known library, no trial would start warm."""
    home.write("site-packages/six.py", "")
    return f"import sys; sys.path.append('{home.work}/site-packages'); import six"


@pytest.fixture
def saved(home):
    home.write("out/step1/model.pt", "precious")
    home.write("logs/old.txt", "precious")
    home.write("train.py", with_library(home), SAVES, TRAIN)
    return home


@pytest.mark.parametrize("flags", [[], ["--start", "cold"], ["--jobs", 3]], ids=str)
def test_each_trial_starts_from_the_files_as_the_user_left_them(saved, flags):
    with saved.unchanged():
        report = saved.find(*flags)
    assert report["batch"] == EDGE and not saved.leftovers() and not os.listdir(saved.home)
    assert ("warm" in {trial["start"] for trial in report["trials"]}) == ("cold" not in flags)


def test_trials_start_warm_where_bsguards_own_files_are_not_in_shared_memory(saved):
    """As in Docker, whose /dev/shm is too small for them."""
    with saved.unchanged():
        report = saved.find(BSGUARD_DIR=saved.home / "ledgers")
    assert report["batch"] == EDGE and report["trials"][1]["start"] == "warm"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two processors")
def test_rows_run_side_by_side_by_default(home):
    """Once the first trial has shown what one needs, each row waits here for the other."""
    meets = f"""
    import os, pathlib, sys, time
    place = pathlib.Path("{home.gpu.ledgers}")
    is_first = not list(place.glob("row-*"))
    (place / f"row-{{sys.argv[2]}}").touch()
    while not is_first and len(list(place.glob("row-*"))) < 2:
        time.sleep(0.01)
    """
    home.write("train.py", meets, TRAIN)
    flags = ["--sim", "64M", "--headroom", 0, "--vary", "n=1,2", "--json", "-"]
    result = home.bsguard("sweep", *flags, "--", sys.executable, "train.py", "{batch}", "{n}")
    assert [row["batch"] for row in json.loads(result.stdout)["rows"]] == [EDGE, EDGE]


@pytest.mark.parametrize("changed", ["train.py", "sizes.py", "conf/model.txt", None])
def test_a_resumed_search_notices_that_the_program_has_changed(home, changed):
    """Each of the files holds the number 1, and the model takes 8 MiB for their product."""
    start = TRAIN.replace("start()", "start(model=8 * 1 * sizes.N * int(open(CONF).read()))")
    home.write("train.py", "import sizes; CONF = 'conf/model.txt'", start)
    home.write("sizes.py", "N = 1")
    home.write("conf/model.txt", "1")
    first = home.find("--output-dir", "saved")
    if changed:
        path = home.work / changed
        before, _, after = path.read_text().rpartition("1")
        path.write_text(f"{before}2{after}")
    home.write("notes.txt", "a new file changes nothing")
    again = home.find("--resume", "saved")
    assert (first["batch"], again["batch"]) == (EDGE, EDGE - 4 if changed else EDGE)
    assert f"{changed} has changed" in again["stderr"] or again["trials"] == first["trials"]


def test_a_resumed_search_notices_another_folder(home):
    home.write("train.py", TRAIN)
    home.write("other/train.py", TRAIN.replace("start()", "start(model=16)"))
    saved = home.home / "saved"
    home.find("--output-dir", saved)
    home.work /= "other"
    assert home.find("--resume", saved)["batch"] == EDGE - 4


def test_a_sweep_and_a_torture_too(saved):
    saved.write("train.py", SAVES, TRAIN.replace("train()", "train(3)"))
    with saved.unchanged():
        command = ["--", sys.executable, "train.py"]
        saved.bsguard("sweep", "--sim", "64M,128M", "--max-batch", 2, *command, "{batch}")
        result = saved.bsguard("torture", "--sim", "64M", "--json", "-", *command, 1)
    assert {case["verdict"] for case in json.loads(result.stdout)["cases"]} == {"clean-exit"}
    assert not saved.leftovers()


def test_the_tasks_of_a_launcher_see_each_others_writes(saved):
    launcher = saved.write("two", '#!/bin/sh\nRANK=0 "$@" & RANK=1 "$@"; wait')
    launcher.chmod(0o755)
    waits = """
    import os, time
    while os.environ["RANK"] == "1" and os.path.exists("logs"):
        time.sleep(0.01)
    """
    saved.write(
        "train.py",
        waits,
        f"if os.environ['RANK'] == '0': exec({SAVES!r})",
        "assert open('out/step2/model.pt').read() == 'junk'",
        TRAIN,
    )
    with saved.unchanged():
        report = saved.find(
            "--launcher", launcher, "--output-dir", saved.home / "out", "--max-batch", 4
        )
    assert report["batch"] == 4 and not saved.leftovers()
    assert not list(saved.home.glob("out/*/bsguard-*"))


def start_and_wait(home, *args):
    """Its program has written, and waits."""
    waiting = home.gpu.ledgers / "waiting"
    script = f'echo junk >out/step1/model.pt; echo junk >"$0/x"; touch {waiting}; exec sleep 600'
    tag = home.gpu.folder / "tag"
    process = home.start(
        *args, "--", "sh", "-c", script, "{tmp}" if args[0] == "find" else ".", "{batch}", tag
    )
    wait_until(waiting.exists)
    return process


def tree_of(pid):
    children = [int(one) for one in open(f"/proc/{pid}/task/{pid}/children").read().split()]
    return [pid, *(one for child in children for one in tree_of(child))]


@pytest.mark.parametrize(
    "command", [["find"], ["torture"], ["run", "--explain"]], ids=lambda c: c[0]
)
def test_what_a_killed_command_leaves_goes_when_the_next_starts(saved, command):
    with saved.unchanged():
        process = start_and_wait(saved, *command, "--sim", "1G")
        tree = tree_of(process.pid)
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in tree:
                os.kill(pid, number)
        process.wait()
        wait_until(lambda: not any(os.path.exists(f"/proc/{pid}/fd/0") for pid in tree))
    assert saved.leftovers()
    saved.bsguard("run", "--", "true")
    assert not saved.leftovers() and not list(saved.scratch.glob("*/*/tmp"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_search_that_is_ended_clears_up_by_itself(saved, number):
    with saved.unchanged():
        start_and_wait(saved, "find", "--sim", "1G").send_signal(number)
        wait_until(lambda: not saved.leftovers() and not os.listdir(saved.home))
    wait_until(lambda: not processes_with(f"{saved.gpu.folder}/tag"))  # the command is among them
    assert not list(saved.scratch.glob("*/*/tmp"))


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_scratch_of_a_program_that_still_runs_stays(saved, is_killed):
    process = start_and_wait(saved, "run", "--sim", "1G")
    program, before = tree_of(process.pid)[1], saved.leftovers()
    if is_killed:
        process.kill()
        process.wait()
    saved.bsguard("run", "--", "true")
    after = saved.leftovers()
    os.kill(program, signal.SIGKILL)
    assert after == before and any("bsguard-writes" in path.name for path in before)


@pytest.mark.parametrize(
    "cache, env",
    [
        (".cache/huggingface/hub", {}),
        ("hf/hub", {"HF_HOME": "~/hf"}),
        (".cache/torch/hub/checkpoints", {}),
        (".triton/cache", {}),
        (".cache/torch_extensions", {}),
    ],
)
def test_a_cache_is_shared_and_a_stopped_trial_leaves_no_part_in_it(home, cache, env):
    home.write(
        "train.py",
        f"""
        import os, signal, sys
        os.makedirs(cache := os.path.expanduser("~/{cache}"), exist_ok=True)
        if not os.path.exists(f"{{cache}}/model"):
            open("{home.gpu.ledgers}/fetches", "a").write("x")
            open(f"{{cache}}/model", "w").write("whole")
        lock = os.open(f"{{cache}}/lock", os.O_CREAT | os.O_EXCL)
        part = open(f"{{cache}}/kernel.so", "xb", 0)
        part.write(b"half")
        signal.signal(signal.SIGTERM, lambda *_: (part.close(), os._exit(0)))
        sys.exit = lambda *_: os._exit(1)
        """,
        TRAIN,
    )
    assert home.find(**env)["batch"] == EDGE and (home.gpu.ledgers / "fetches").read_text() == "x"
    assert [path for path in home.home.rglob("*") if path.is_file()] == [
        home.home / cache / "model"
    ]


def test_a_cache_that_is_the_working_folder_is_not_shared(saved):
    with saved.unchanged():
        assert saved.find(TRITON_CACHE_DIR=".", HF_HUB_CACHE=saved.gpu.folder)["batch"] == EDGE


def test_a_data_set_cache_takes_nothing_that_the_simulator_has_computed(home):
    home.python(
        """
        import os
        from loop import Loop
        os.makedirs(cache := os.path.expanduser("~/.cache/huggingface/datasets"), exist_ok=True)
        loop = Loop(1)
        loop.start()
        open(f"{cache}/tokens", "w").close()
        loop.step()
        open(f"{cache}/embeddings", "w").close()
        assert sorted(os.listdir(cache)) == ["embeddings", "tokens"]
        """
    )
    assert os.listdir(home.home / ".cache/huggingface/datasets") == ["tokens"]


def test_trials_that_each_fetch_their_data_are_told_how_to_share_it(home):
    fetch = """
    import os
    if not os.path.exists("data"):
        os.makedirs("data/raw")
        with open("data/raw/images", "wb") as file:
            file.write(bytes(20 << 20))
    """
    home.write("train.py", fetch, TRAIN)
    assert warned(home.find(), f"--write-through {home.work}/data")
    report = home.find("--write-through", "data")
    assert not report["warnings"][1:] and (home.work / "data/raw/images").exists()


@pytest.mark.parametrize("command", ["find", "torture"])
@pytest.mark.parametrize(
    "fills",
    [
        "import os\ntry: open('big', 'wb').write(bytes(9 << 20))\nexcept OSError: os.remove('big')",
        "import os; os.system('seq 2000000 >big')",
    ],
    ids=["and clears up", "through stdio"],
)
def test_a_full_scratch_disk_ends_the_command_and_is_named(home, command, fills):
    mount = f'mount -t tmpfs -o size=8m none {shlex.quote(str(home.scratch))} && exec "$@"'
    home.gpu.before = ["unshare", "--mount", "--map-root-user", "sh", "-c", mount, "sh"]
    need(*home.gpu.before, "true", reason="needs a mount namespace")
    home.write("train.py", fills, TRAIN.replace("train()", "train(3)"))
    size = "{batch}" if command == "find" else 1
    result = home.bsguard(command, "--sim", "1G", "--", sys.executable, "train.py", size, code=125)
    assert f"the scratch disk of {home.scratch} is full" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("named", ["{config}", "configs/nets/small.txt"])
def test_a_template_stands_at_its_own_path(home, named):
    home.write("configs/base.txt", "8")
    home.write("configs/nets/small.txt", "../base.txt {batch}")
    reads = f"""
    import pathlib, sys
    config = pathlib.Path(sys.argv[1])
    assert config.resolve() == pathlib.Path("{home.work}/configs/nets/small.txt")
    base, sys.argv[1] = config.read_text().split()
    assert (config.parent / base).read_text() == "8"
    """
    home.write("train.py", with_library(home), reads, TRAIN)
    flags = ["--sim", "64M", "--headroom", 0, "--template", "configs/nets/small.txt"]
    with home.unchanged():
        result = home.bsguard("find", *flags, "--", sys.executable, "train.py", named)
    assert result.stdout == f"{EDGE}\n" and "(warm)" in result.stderr


def test_a_template_that_is_a_module_is_compiled_anew_for_each_trial(home):
    home.write("settings.py", "BATCH = {batch}")
    home.write("train.py", "import sys, settings; sys.argv.append(settings.BATCH)", TRAIN)
    flags = ["--sim", "64M", "--headroom", 0, "--template", "settings.py"]
    with home.unchanged():
        result = home.bsguard(
            "find", *flags, "--", sys.executable, "train.py", PYTHONDONTWRITEBYTECODE=None
        )
    assert result.stdout == f"{EDGE}\n"


def test_with_private_writes_off_a_template_is_a_copy_that_config_must_name(home):
    home.write("size.txt", "{batch}")
    home.write("train.py", "import sys; sys.argv[1] = open(sys.argv[1]).read()", TRAIN)
    find = [
        "find",
        "--sim",
        "64M",
        "--headroom",
        0,
        "--template",
        "size.txt",
        "--write-through",
        "/",
    ]
    command = ["--", sys.executable, "-B", "train.py"]
    with home.unchanged():
        assert home.bsguard(*find, *command, "{config}").stdout == f"{EDGE}\n"
        assert "put {config}" in home.bsguard(*find, *command, "size.txt", code=125).stderr


def test_tmp_is_filled_in_inside_a_value_of_vary(home):
    checks = (
        "import os, sys; assert not os.listdir(os.path.dirname(sys.argv[2])); os.mkdir(sys.argv[2])"
    )
    home.write("train.py", checks, TRAIN)
    flags = ["--sim", "64M", "--max-batch", 2, "--vary", "out={tmp}/a,{tmp}/b", "--json", "-"]
    result = home.bsguard("sweep", *flags, "--", sys.executable, "train.py", "{batch}", "{out}")
    assert [row["batch"] for row in json.loads(result.stdout)["rows"]] == [2, 2]


@pytest.mark.parametrize(
    "words, cause",
    [([""], "needs a path"), (["x" * 5000], "longer"), (["a"] * 101, "more than 100")],
)
def test_a_bad_write_through_is_refused(home, words, cause):
    flags = [f"--write-through={word}" for word in words]
    assert cause in home.bsguard("run", *flags, "--", "true", code=125).stderr


def test_a_hydra_program_that_runs_in_the_folder_of_an_earlier_run(home, trackers_python):
    home.write("conf/config.yaml", "defaults: [model: small, _self_]\nbatch: {batch}")
    home.write("conf/model/small.yaml", "size: 8")
    for name in "train.log", "model.pt", ".hydra/config.yaml":
        home.write(f"outputs/run/{name}", "precious")
    home.write(
        "train.py",
        """
        import hydra, logging, pathlib
        from loop import Loop

        @hydra.main("conf", "config", "1.3")
        def main(config):
            logging.info("batch %s", config.batch)
            assert pathlib.Path("train.log").read_text().count("batch") == 1
            pathlib.Path("model.pt").write_text("junk")
            loop = Loop(config.batch)
            loop.start(model=config.model.size)
            loop.train()

        main()
        """,
    )
    flags = ["--sim", "64M", "--headroom", 0, "--template", "conf/config.yaml"]
    command = [trackers_python, "train.py", "hydra.run.dir=outputs/run", "hydra.job.chdir=True"]
    with home.unchanged():
        assert home.bsguard("find", *flags, "--", *command).stdout == f"{EDGE}\n"
