"""The wheel, and pip's builds from source."""

import configparser
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import ROOT
from installing import DEPS, OLD_GLIBC, convnet_batch, files_under, make, run, with_own_mounts

pytestmark = pytest.mark.xdist_group("wheel")

MACHINE = os.uname().machine
GLIBC = re.compile(r"lib(c|dl|pthread)\.so|ld-linux")

TRAINING = """
import sys, torch
assert torch.arange(5, device="cuda").sum().item() == 10  # only with the simulator's Python part
model = torch.nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(4):
    batch = torch.empty(int(sys.argv[1]) * 256, 1024, device="cuda")  # 1 MiB a sample
    model(batch[:8]).sum().backward()
    optimizer.step()
    del batch
"""

LIMITED_TEST = """
import ctypes, pytest
@pytest.mark.gpu_memory_limit("1G")
def test_card():
    allocate = ctypes.CDLL("libcudart.so.13").cudaMalloc
    assert allocate(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 20)) == 0
"""


def new_environment(folder):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


def pip(prefix, *args, **options):
    return run(sys.executable, "-m", "pip", "--python", prefix / "bin/python", *args, **options)


def site_packages(prefix):
    return next(prefix.glob("lib/python*/site-packages"))


def metadata(prefix, name):
    return next(site_packages(prefix).glob(f"bsguard-*.dist-info/{name}")).read_text()


def dynamic(binary, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "-d", binary).stdout)


def source_files():
    return [name for name in run("git", "ls-files").stdout.splitlines() if (ROOT / name).exists()]


@pytest.fixture(scope="module", autouse=True)
def private_links(tmp_path_factory):
    # pip's own cache stays where it is, so that NVIDIA's wheels are not fetched again.
    pip_cache = run(sys.executable, "-m", "pip", "cache", "dir", check=False).stdout.strip()
    with pytest.MonkeyPatch.context() as patch:
        if pip_cache:
            patch.setenv("PIP_CACHE_DIR", pip_cache)
        patch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def wheel(build):
    if not OLD_GLIBC.exists() or not (DEPS / "wheel-libraries").exists():
        pytest.skip("the wheel needs micromamba or conda, and `scripts/setup.sh wheel`")
    make(build, f"-j{os.cpu_count()}", "manylinux-wheel")
    (only,) = build.glob("*.whl")
    return only


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    folder = new_environment(tmp_path_factory.mktemp("wheel") / "my env")
    pip(folder, "install", "--no-index", wheel)
    return folder


def test_auditwheel_agrees_with_the_tag(build, wheel):
    version = run(build / "bsguard", "--version").stdout.split()[1]
    assert wheel.name == f"bsguard-{version}-py3-none-manylinux_2_28_{MACHINE}.whl"
    shown = " ".join(run(DEPS / "venv/bin/auditwheel", "show", wheel).stdout.split())
    oldest = re.search(rf'following platform tag: "manylinux_2_(\d+)_{MACHINE}"', shown)
    assert oldest and int(oldest[1]) <= 28, shown


def test_the_package_is_whole_and_needs_nothing(prefix):
    package = {name[len("python/") :] for name in source_files() if name.startswith("python/")}
    assert package <= files_under(site_packages(prefix))
    assert (prefix / "include/bsguard.h").exists()
    assert "Requires-Dist" not in metadata(prefix, "METADATA")
    entries = configparser.ConfigParser()
    entries.read_string(metadata(prefix, "entry_points.txt"))
    assert entries["pytest11"]["bsguard"] == "bsguard.pytest_plugin"
    report = json.loads(run(prefix / "bin/bsguard", "doctor", "--sim", "2G", "--json", "-").stdout)
    assert {check["status"] for check in report["checks"]} == {"ok"}


def test_each_bundled_library_has_its_licence(prefix):
    folder = prefix / "libexec/bsguard/libraries"
    lines = re.findall(r"^(\S+) \S+ \(.*\): (.*)", (folder / "licenses/README").read_text(), re.M)
    named = ", ".join(files for _, files in lines).split(", ")
    assert sorted(named) == sorted(path.name for path in folder.glob("lib*.so*"))
    for name, _ in lines:
        texts = [path.read_text() for path in (folder / "licenses" / name).glob("[A-Z]*")]
        assert any("Copyright" in text or "copyright" in text for text in texts), name
    assert (folder / "licenses/elfutils/GPL-3").exists()


def test_what_enters_a_program_links_glibc_alone_and_keeps_its_soname(build, prefix):
    own = prefix / "libexec/bsguard"
    simulator = {path.name for path in (build / "sim").iterdir() if not path.is_symlink()}
    assert files_under(own / "sim") == simulator
    for library in [*own.glob("*.so"), *own.glob("sim/lib*"), *own.glob("libraries/libunwind*")]:
        assert all(GLIBC.match(name) for name in dynamic(library, "NEEDED")), library
        assert dynamic(library, "SONAME") == [library.name]
    assert not list(prefix.glob("lib*/*.so*"))


def test_a_program_sees_no_bundled_library_and_no_simulator(prefix):
    script = "env; cat /proc/self/maps"
    seen = run(prefix / "bin/bsguard", "run", "--", "sh", "-c", script).stdout
    assert "libexec/bsguard/libbsguard.so" in seen
    assert "bsguard/libraries" not in seen and "bsguard/sim" not in seen


def test_the_users_own_libraries_do_not_replace_the_commands(prefix, tmp_path):
    for name in "libjansson.so.4", "libelf.so.1", "libzstd.so.1":
        (tmp_path / name).write_text("not a library")
    run(prefix / "bin/bsguard", "--version", env={"LD_LIBRARY_PATH": str(tmp_path)})


def test_both_names_of_the_simulated_driver_are_one_library(prefix):
    script = (
        "from ctypes import CDLL; print(CDLL('libcuda.so')._handle == CDLL('libcuda.so.1')._handle)"
    )
    argv = [prefix / "bin/bsguard", "run", "--sim", "2G", "--", sys.executable, "-c", script]
    assert run(*argv).stdout == "True\n"


def test_pytest_finds_the_plugin_and_the_plugin_finds_the_command(prefix, tmp_path):
    (tmp_path / "test_card.py").write_text(LIMITED_TEST)
    env = {**os.environ, "PYTHONPATH": str(Path(pytest.__file__).parents[1])}
    argv = [prefix / "bin/python", "-m", "pytest", "--bsguard-sim", "2G"]
    assert "1 passed" in run(*argv, env=env, cwd=tmp_path).stdout


def starts_of(prefix):
    return [prefix / "bin/bsguard"], [prefix / "bin/python", "-m", "bsguard"]


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8"}])
def test_a_program_inherits_nothing_from_python(build, prefix, locale):
    def inherited(start):
        env = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"], **locale}
        probes = [["grep", "^Sig[IB]", "/proc/self/status"], ["ls", "/proc/self/fd"], ["env"]]
        shown = [run(*start, "run", "--", *probe, env=env).stdout for probe in probes]
        lines = "".join(shown).splitlines()
        return sorted(line for line in lines if not line.startswith(("BSGUARD_", "LD_PRELOAD")))

    for start in starts_of(prefix):
        assert inherited(start) == inherited([build / "bsguard"])


@pytest.mark.parametrize(
    "script", ["cat; echo err >&2; exit 7", "kill -PIPE $$", "kill -TERM $PPID; exec sleep 9"]
)
def test_streams_and_endings_are_the_native_commands(build, prefix, script):
    def outcome(start):
        argv = [*start, "run", "--log-level", "quiet", "--", "sh", "-c", script]
        result = run(*argv, input="in\n", check=False)
        return result.returncode, result.stdout, result.stderr

    assert outcome([build / "bsguard"])[0] != 0
    for start in starts_of(prefix):
        assert outcome(start) == outcome([build / "bsguard"])


def test_it_installs_into_a_plain_folder_and_says_when_the_command_is_gone(
    build, wheel, prefix, tmp_path
):
    pip(prefix, "install", "--no-index", "--target", tmp_path / "target", wheel)
    assert convnet_batch(tmp_path / "target/bin/bsguard", build) == convnet_batch(
        build / "bsguard", build
    )
    version = [sys.executable, "-m", "bsguard", "--version"]
    assert run(*version, cwd=tmp_path / "target").stdout.startswith("bsguard ")
    (tmp_path / "target/bin/bsguard").unlink()
    result = run(*version, cwd=tmp_path / "target", check=False)
    assert result.returncode == 125 and "install bsguard again" in result.stderr


def test_it_runs_on_a_system_that_holds_only_glibc_2_28(prefix, tmp_path):
    for folder in "bin", "libexec":
        shutil.copytree(prefix / folder, tmp_path / "my env" / folder, symlinks=True)
    for folder in "lib64", "proc", "dev", "tmp":
        (tmp_path / folder).mkdir(mode=0o755)
    (tmp_path / "lib").symlink_to("lib64")
    source = Path(__file__).with_name("old_glibc_trainer.c")
    rule = f"trainer: ; $(OLD_GLIBC_CC) -g {source.relative_to(ROOT)} -ldl -o '{tmp_path}/train'"
    run("make", "-s", "--eval", rule, "trainer")
    script = """
        root=$1
        mount --bind "$2/lib64" "$root/lib64"
        mount --rbind /proc "$root/proc"
        mount --rbind /dev "$root/dev"
        shift 2
        exec env -i "$(PATH=$PATH:/usr/sbin command -v chroot)" "$root" '/my env/bin/bsguard' "$@"
    """

    def bsguard(*args):
        return run(*with_own_mounts(script, tmp_path, OLD_GLIBC, *args))

    search = ["--sim", "2G", "--limit", "100M", "--overhead", "0", "--headroom", "0"]
    assert bsguard("find", *search, "--", "/train", "{batch}").stdout == "100\n"
    trace = ["--sim", "2G", "--trace", "/trace", "--log-level", "debug"]
    traced = bsguard("run", *trace, "--", "/train", "8")
    assert traced.stdout == "glibc 2.28\n"
    assert "no libunwind" not in traced.stderr
    assert re.search(r"take_the_batch.*old_glibc_trainer.c:\d+", bsguard("report", "/trace").stdout)


def test_a_pytorch_script_needs_no_checkout_compiler_or_toolkit(
    build, wheel, torch_python, tmp_path
):
    prefix, torch = tmp_path / "my env", tmp_path / "torch"
    run(torch_python, "-m", "venv", "--without-pip", prefix)
    pip(prefix, "install", "--no-index", wheel)
    torch.mkdir()
    (site_packages(prefix) / "torch.pth").write_text(f"{torch}\n")
    (tmp_path / "my script.py").write_text(TRAINING)
    borrowed = run(torch_python, "-c", "import site; print(site.getsitepackages()[0])").stdout
    script = """
        mount --bind "$1" torch
        for folder in "$2" "$3" /usr/local/cuda; do
            [ ! -d "$folder" ] || mount -t tmpfs hidden "$folder"
        done
        shift 3
        exec env -i PATH="$PWD/my env/bin" HOME="$PWD" bsguard "$@"
    """

    def bsguard(*args):
        return run(*with_own_mounts(script, borrowed.strip(), build, ROOT, *args), cwd=tmp_path)

    sizes = ["--multiple-of", "1024", "--confirm-steps", "0"]
    found = bsguard("find", "--sim", "3G", *sizes, "--", "python", "my script.py", "{batch}")
    assert found.stdout == "2048\n" and "(warm): fits" in found.stderr, found.stderr
    traced = bsguard(
        "run", "--sim", "3G", "--trace", "my trace", "--", "python", "my script.py", "512"
    )
    assert "optimizer steps 4" in traced.stderr
    report = json.loads(bsguard("report", "my trace", "--json", "-").stdout)
    assert 512 << 20 < report["peak"]["requested_bytes"] < 600 << 20


@pytest.fixture
def checkout(tmp_path):
    """The files under test, committed or not, as a repository of their own."""
    folder = tmp_path / "my checkout"
    for name in source_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ["init"], ["add", "."], ["commit", "-m", "Copy"]:
        run(*git, *step, cwd=folder)
    return folder


@pytest.mark.parametrize(
    "route", ["folder", pytest.param("git, with no toolkit", marks=pytest.mark.slow)]
)
def test_pip_builds_from_source(build, checkout, tmp_path, route):
    prefix = new_environment(tmp_path / "my env")
    if route == "folder":
        pip(prefix, "install", ".", cwd=checkout)
        assert run("git", "status", "--short", cwd=checkout).stdout == ""
    else:
        pip(
            prefix,
            "install",
            f"git+{checkout.as_uri()}",
            env={**os.environ, "CUDA_HOME": os.devnull},
        )
    shutil.rmtree(checkout)
    assert re.findall("Tag: (.*)", metadata(prefix, "WHEEL")) == [f"py3-none-linux_{MACHINE}"]
    assert convnet_batch(prefix / "bin/bsguard", build) == convnet_batch(build / "bsguard", build)
    # A framework does not load unless the stand-ins have even the functions that they refuse.
    assert (
        "cublasZtrsm_v2" in run("nm", "-D", prefix / "libexec/bsguard/sim/libcublas.so.13").stdout
    )
    pip(prefix, "uninstall", "--yes", "bsguard")
    assert not list(prefix.rglob("*bsguard*"))


@pytest.mark.parametrize(
    "setting, remedy",
    [
        ({"CC": "no-such-cc"}, "no-such-cc.*apt install build-essential"),
        ({"CPPFLAGS": "-nostdinc"}, "jansson.h.*apt install .*libjansson-dev"),
        ({"CUDA_HOME": os.devnull}, "CUDA 12 or 13 toolkit: set CUDA_HOME"),
    ],
)
def test_a_build_from_source_names_what_it_lacks(tmp_path, setting, remedy):
    argv = [DEPS / "venv/bin/hatchling", "build", "-t", "wheel", "-d", tmp_path]
    result = run(*argv, env={**os.environ, **setting}, check=False)
    assert result.returncode and re.search(remedy, result.stderr, re.S), result.stderr
    assert "Traceback" not in result.stderr and not files_under(tmp_path)
