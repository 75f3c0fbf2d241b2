"""What a program can do under private writes, beyond reading and writing small files."""

import json
import os
import sys
from pathlib import Path

import pytest
from gvisor import in_gvisor
from harness import GIB, MIB
from private import compile_c

LARGE = 8 * MIB


def kept_bytes(home):
    (kept,) = home.leftovers()
    return sum(path.lstat().st_blocks * 512 for path in kept.rglob("*"))


def test_a_simulated_run_keeps_what_it_wrote_and_names_the_folder_last(home):
    home.write("out/model.pt", "precious")
    home.write("out/old.pt", "precious")
    home.write("mine.py")
    code = "import mine, os; open('out/model.pt', 'w').write('junk'); os.remove('out/old.pt')"
    result = home.python(code, flags=["--json", home.home / "r.json"])
    kept = Path(json.loads((home.home / "r.json").read_text())["writes_dir"])
    assert result.stderr.splitlines()[-1].endswith(f" {kept}") and home.leftovers() == [kept]
    (written,) = (path for path in kept.rglob("*") if path.is_file())
    assert (
        written == Path(f"{kept}/files{home.work}/out/model.pt") and written.read_text() == "junk"
    )
    home.simulate("true")
    assert home.leftovers() == [kept]


def test_a_run_that_wrote_nothing_leaves_nothing(home):
    result = home.python("import tempfile; tempfile.TemporaryDirectory().cleanup()")
    assert "kept in" not in result.stderr and not home.leftovers() and not os.listdir(home.home)


def test_a_plain_run_is_untouched(home):
    result = home.bsguard("run", "--", "sh", "-c", "echo real >file; env", WANDB_MODE="online")
    assert (home.work / "file").read_text() == "real\n" and "WANDB_MODE=online" in result.stdout
    assert "writes" not in result.stdout.replace(str(home.gpu.folder), "").replace(
        "tests/writes", ""
    )


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(['sh', '-c', LINE], env={})",
        "subprocess.run(['env', '-i', 'sh', '-c', LINE])",
        "os.environ.clear(); os.system(LINE)",
        "os.waitpid(os.posix_spawnp('sh', ['sh', '-c', LINE], {}), 0)",
        "os.waitpid(os.fork() or os.execle('/bin/sh', 'sh', '-c', LINE, {}), 0)",
    ],
)
def test_children_share_the_view_whatever_their_environment(home, start):
    home.write("a", "old")
    home.python(
        f"""
        import os, subprocess
        LINE = "cat b >>a; rm b"
        open("b", "w").write("new")
        {start}
        assert open("a").read() == "oldnew" and os.listdir() == ["a"]
        """
    )


def test_programs_and_libraries_that_were_built_in_the_view_run(home):
    home.write("main.c", "int main(void) { return 7; }")
    home.write("data", "lower")
    script = f"""set -e
    mkdir bin && cc main.c -o bin/main && cc -shared main.c -o libmain.so && ln -s /bin/sh bin/shell
    printf '#!%s\\ncat "$(dirname "$0")/../data"; echo " $0"' "$PWD/bin/shell" >bin/script
    chmod +x bin/script && PATH=$PWD/bin:$PATH && script && (main || echo $?)
    {sys.executable} -c 'import ctypes; print(ctypes.CDLL("./libmain.so").main())'
    cd bin && /bin/pwd -P && cat ../data"""
    lines = home.simulate("sh", "-c", script).stdout.splitlines()
    assert lines == [f"lower {home.work}/bin/script", "7", "7", f"{home.work}/bin", "lower"]


def test_a_module_that_the_program_writes_can_be_imported(home):
    home.write("old.py")
    os.utime(home.work, (1, 1))
    home.python("import old; open('new.py', 'w').write('x = 1'); import new")


def test_sockets_and_pipes_with_names(home):
    (home.scratch / ("x" * 60)).mkdir()
    home.python(
        """
        import os, socket, subprocess
        server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        server.bind("door"), server.listen()
        client.connect(server.getsockname())
        assert server.getsockname() == "door" and server.accept()
        os.mkfifo("pipe")
        subprocess.Popen("echo through >pipe", shell=True)
        assert open("pipe").read() == "through\\n"
        """,
        TMPDIR=home.scratch / ("x" * 60),
    )


def test_links_lead_to_no_write_outside(home):
    home.write("out/model.pt", "precious")
    (home.gpu.ledgers / "link").symlink_to(home.work / "out")
    home.python(
        f"""
        import os
        fd = os.open("out/model.pt", os.O_RDONLY)
        by_proc = [f"/proc/self/fd/{{fd}}", "/proc/self/cwd/out/model.pt"]
        for path in ["{home.gpu.ledgers}/link/model.pt", *by_proc]:
            open(path, "a").write("!")
        os.fchmod(fd, 0o600), os.utime(fd, (1, 1))
        assert open("out/model.pt").read() == "precious!!!"
        assert os.stat("out/model.pt").st_mtime == 1
        """
    )


def test_standard_output_that_is_a_file_stays_real(home):
    with open(home.home / "log", "w") as log:
        argv = [
            home.gpu.build / "bsguard",
            "run",
            "--sim",
            "1G",
            "--",
            "sh",
            "-c",
            "echo said >/dev/stdout",
        ]
        assert home.gpu.finish(home.gpu.start(*argv, env=home.env(), stdout=log)).returncode == 0
    assert (home.home / "log").read_text() == "said\n"


def test_calls_that_are_made_through_syscall(home):
    home.write("old", "precious")
    source = """
    #define _GNU_SOURCE
    #include <assert.h>
    #include <fcntl.h>
    #include <glob.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/stat.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(void) {
        struct statx status;
        char names[4096];
        glob_t found;
        assert(!syscall(SYS_renameat2, AT_FDCWD, "old", AT_FDCWD, "new", RENAME_NOREPLACE));
        assert(syscall(SYS_statx, AT_FDCWD, "old", 0, STATX_SIZE, &status));
        assert(!syscall(SYS_statx, AT_FDCWD, "new", 0, STATX_SIZE, &status));
        assert(status.stx_size == 8);
        long fd = syscall(SYS_openat, AT_FDCWD, ".", O_RDONLY);
        long length = syscall(SYS_getdents64, fd, names, sizeof names);
        assert(memmem(names, length, "new", 4) && !memmem(names, length, "old", 4));
        assert(!syscall(SYS_getdents64, fd, names, sizeof names));
        assert(!glob("*", 0, NULL, &found) && found.gl_pathc == 1);
        assert(!strcmp(*found.gl_pathv, "new"));
        assert(tmpfile() && freopen("new", "w", stdout));
    }"""
    home.simulate(compile_c(home.home, source))


SAVES_FROM_RUST = """
import numpy, os
from safetensors.numpy import load_file, save_file
os.mkdir("new")
for path in "new/model.safetensors", "model.safetensors":
    save_file({"a": numpy.ones(3)}, path)
    assert load_file(path)["a"].sum() == 3
assert sorted(os.listdir()) == ["model.safetensors", "new"]
"""


@pytest.mark.parametrize("place", ["here", "under gVisor"])
def test_a_library_in_rust_that_calls_the_kernel_for_itself(home, trackers_python, place):
    home.write("model.safetensors", "precious")
    if place == "here":
        home.python(SAVES_FROM_RUST, trackers_python)
        return
    script = 'cd work && "$0" run --sim 1G -- "$@" && grep precious model.safetensors'
    command = [home.gpu.build / "bsguard", trackers_python, "-c", SAVES_FROM_RUST]
    result = in_gvisor(home.gpu, "sh", "-c", script, *command)
    assert result.returncode == 0, result.stderr


def test_uv_makes_an_environment_and_runs_a_program_in_it(home, trackers_python):
    home.write("pyproject.toml", '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.9"')
    uv = [Path(trackers_python).with_name("uv"), "run", "--offline", "--python", sys.executable]
    result = home.simulate(
        *uv, "python", "-c", "import os, sys; print(sys.prefix, *sorted(os.listdir()))"
    )
    assert result.stdout == f"{home.work}/.venv .venv pyproject.toml uv.lock\n"


def test_landlock_stops_a_static_program(home):
    if home.gpu.run(
        sys.executable,
        "-c",
        "import ctypes; exit(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 2)",
        guarded=False,
    ).returncode:
        pytest.skip("needs a kernel with Landlock")
    home.write("model.pt", "precious")
    (home.home / "free").mkdir()
    source = """#include <stdio.h>
    #include <unistd.h>
    int main(int n, char **v) {
        return !remove("model.pt") || !truncate("model.pt", 0) || !fopen(v[1], "w");
    }"""
    program = compile_c(home.home, source, "-static")
    home.simulate(program, "new", code=1)
    home.simulate("env", program, "new", code=1)
    home.simulate(program, home.home / "free/new", flags=["--write-through", "~/free"])
    assert (home.home / "free/new").exists()


def test_a_static_helper_finds_what_the_program_has_made(home):
    source = """#include <stdio.h>
    #include <stdlib.h>
    int main(int n, char **v) {
        char own[999];
        sprintf(own, "%s/XXXXXX", getenv("TMPDIR"));
        return mkstemp(own) < 0 || fputc(fgetc(fopen(v[1], "r")), fopen(v[2], "w")) < 0;
    }"""
    script = 'mkdir out; echo x >frames.raw; "$0" frames.raw out/video; cat out/video'
    assert home.simulate("sh", "-ec", script, compile_c(home.home, source, "-static")).stdout == "x"


def test_what_a_static_launcher_starts_is_back_in_the_view(home):
    source = "#include <unistd.h>\nint main(int n, char **v) { return execvp(v[1], v + 1); }"
    command = ["env", compile_c(home.home, source, "-static"), "sh", "-c", "echo $TMPDIR >a; cat a"]
    assert home.simulate(*command).stdout == f"{home.scratch}\n"


def test_a_program_that_empties_its_temporary_folder_does_not_meet_the_layer(home):
    (home.home / "data").mkdir()
    (home.home / "data/kept").touch()
    script = 'echo 1 >a; rm -rf "$TMPDIR"/*; find "$TMPDIR" -name "*writes*"; cat a'
    assert home.simulate("sh", "-c", script, flags=["--write-through=~/data"]).stdout == "1\n"
    assert (home.home / "data/kept").exists()


def test_a_large_file_is_not_copied_for_being_opened_mapped_renamed_or_touched(
    home, trackers_python
):
    make = """
    import lmdb, numpy, sqlite3
    numpy.ones(32 << 20, "u1").tofile("array")
    with lmdb.open("lmdb", map_size=1 << 30).begin(write=True) as writing:
        writing.put(b"key", bytes(32 << 20))
    with sqlite3.connect("sqlite") as base:
        base.execute("create table t as select zeroblob(32 << 20) as b")
    """
    home.bsguard("run", "--", trackers_python, home.write("make.py", make))
    code = """
    import lmdb, numpy, os, sqlite3
    assert numpy.memmap("array").sum() == 32 << 20
    assert len(lmdb.open("lmdb").begin().get(b"key")) == 32 << 20
    assert sqlite3.connect("sqlite").execute("select length(b) from t").fetchone() == (32 << 20,)
    open("array", "a").close(), os.rename("lmdb", "moved"), os.link("sqlite", "linked")
    os.chmod("array", 0o600), os.utime("array", (1, 1))
    assert os.stat("array").st_mtime == 1 and os.stat("array").st_mode & 0o777 == 0o600
    """
    home.python(code, trackers_python)
    assert kept_bytes(home) < MIB

    code = """
    import faulthandler, lmdb, multiprocessing, numpy, sqlite3
    array = numpy.memmap("array")
    faulthandler.enable()
    worker = multiprocessing.get_context("fork").Process(target=array.__setitem__, args=(5, 7))
    worker.start(), worker.join()
    array[6] = 8
    assert list(numpy.fromfile("array", "u1", 7)[4:]) == list(array[4:7]) == [1, 7, 8]
    base = lmdb.open("lmdb", map_size=1 << 30)
    with base.begin(write=True) as writing:
        writing.put(b"new", b"value")
    assert base.begin().get(b"new") == b"value"
    with sqlite3.connect("sqlite") as base:
        base.execute("insert into t values (1)")
    assert sqlite3.connect("sqlite").execute("select count(*) from t").fetchone() == (2,)
    """
    home.python(code, trackers_python)


def test_a_copy_keeps_a_files_holes(home):
    with open(home.home / "sparse", "wb") as file:
        file.truncate(100 * GIB)
    home.python(f"open('{home.home}/sparse', 'r+b', 0).write(b'x')")
    assert 0 < kept_bytes(home) < MIB
    with open(home.home / "sparse", "rb") as file:
        assert file.read(1) == b"\0"


@pytest.mark.parametrize("handler, said", [("pass", ""), ("faulthandler.enable()", "Segmentation")])
def test_a_true_crash_is_still_one_beside_a_mapping(home, handler, said):
    (home.work / "large").write_bytes(bytes(LARGE))
    code = f"""
    import ctypes, faulthandler, mmap
    file = open("large", "r+b")
    mapping = mmap.mmap(file.fileno(), 0)
    {handler}
    open("/dev/zero", "rb", 0).readinto(memoryview(mapping)[:10])
    ctypes.string_at(8)
    """
    assert said in home.python(code, code=139).stderr


def test_write_through_is_real_there_and_nowhere_else(home):
    home.write("out/old", "old")
    home.write("shared/kept", "precious")
    code = """
    import os, shutil
    os.makedirs("a/b/data"), open("a/b/data/fetched", "w").write("real")
    open("part", "w").write("whole"), os.replace("part", "result.json")
    shutil.rmtree("out"), os.mkdir("out"), open("out/new", "w").close()
    os.rename("shared/kept", "moved"), open("private", "w").close()
    assert open("moved").read() == "precious" and not os.listdir("shared")
    """
    flags = [f"--write-through={path}" for path in ("a/b/data", "result.json", "./out/", "shared")]
    home.bsguard("run", "--sim", "1G", *flags, "--", sys.executable, home.write("p.py", code))
    files = {
        str(p.relative_to(home.work)): p.read_text() for p in home.work.rglob("*") if p.is_file()
    }
    del files["p.py"]
    real = {"a/b/data/fetched": "real", "result.json": "whole", "out/new": ""}
    assert files == {**real, "shared/kept": "precious"}


def test_write_through_of_the_root_turns_private_writes_off_and_not_uploads(home):
    flags = ["--sim", "1G", "--write-through", "/"]
    result = home.bsguard("run", *flags, "--", "sh", "-c", "echo $WANDB_MODE >file")
    assert (home.work / "file").read_text() == "disabled\n" and "kept in" not in result.stderr


def test_a_bsguard_inside_shares_the_view(home):
    inner = [home.gpu.build / "bsguard", "run", "--sim", "1G", "--", "sh", "-c", "cat a >b"]
    assert home.simulate("sh", "-c", 'echo 1 >a; "$@"; cat b', "sh", *inner).stdout == "1\n"


def test_libraries_that_python_has_compiled_are_shared_and_the_projects_are_not(home):
    library = home.home / "site-packages/library.py"
    library.parent.mkdir()
    library.write_text("")
    home.write("mine.py")
    home.python("import library, mine", PYTHONPATH=library.parent, PYTHONDONTWRITEBYTECODE=None)
    assert len(list(library.parent.glob("__pycache__/library.*.pyc"))) == 1 and not home.leftovers()
