"""The shim's lookup cases, and the PyTorch library's forwarding, on other machines."""

import os
import shutil
import subprocess

import pytest
from harness import ROOT
from installing import OLD_GLIBC, convnet_batch, make
from torch_rings import FAKE_COUNTS, read_rings

pytestmark = pytest.mark.xdist_group("other-builds")


def run(*argv, **env):
    result = subprocess.run(argv, env={**os.environ, **env}, capture_output=True, text=True)
    assert result.returncode == 0, (argv, result.stdout, result.stderr)
    return result.stdout


@pytest.fixture(scope="module", autouse=True)
def other_builds(build):
    for tool in "clang", "aarch64-linux-gnu-gcc", "qemu-aarch64":
        if not shutil.which(tool):
            pytest.skip(f"{tool} is missing: run `scripts/setup.sh cross`")
    jobs, folder = f"-j{os.cpu_count()}", f"BUILD={os.path.relpath(build, ROOT)}"
    run("make", "-s", jobs, "-C", ROOT, folder, "portable-builds")


def check_every_case(tmp_path, launcher, folder, **preload):
    host = [*launcher, folder / "tests/lookup/host"]
    cases = run(*host).split()
    assert "by_dlsym" in cases
    settings = {"BSGUARD_LIMIT": "64M", "BSGUARD_OVERHEAD": "0", "BSGUARD_DIR": tmp_path}
    for case in cases:
        assert run(*host, case, **settings, **preload) == "ok\n", case
    assert run(*host, "by_proc_address", **settings, **preload, BSGUARD_JOB="shared") == "ok\n"
    with pytest.raises(AssertionError):
        run(*host, "by_dlsym", **settings)


def test_the_shim_built_by_clang(build, tmp_path):
    check_every_case(tmp_path, [], build / "clang", LD_PRELOAD=build / "clang/libbsguard.so")


@pytest.mark.slow
def test_the_command_and_the_simulator_built_by_clang(build):
    clang = build / "clang"
    make(clang, f"-j{os.cpu_count()}", "CC=clang", "WERROR=1", "all")
    assert convnet_batch(clang / "bsguard", clang) == convnet_batch(build / "bsguard", build)


def test_the_shim_on_aarch64(build, tmp_path):
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    preload = f"LD_PRELOAD={build}/aarch64/libbsguard.so"
    check_every_case(tmp_path, qemu, build / "aarch64", QEMU_SET_ENV=preload)


@pytest.mark.skipif(not OLD_GLIBC.exists(), reason="no glibc 2.28 here (scripts/setup.sh cross)")
def test_the_shim_that_is_released_on_glibc_2_28(build, tmp_path):
    old = OLD_GLIBC / "lib64"
    loader = [f"{old}/ld-2.28.so", "--inhibit-cache", "--library-path", old]
    assert f"libc.so.6 => {old}/" in run(*loader, "--list", build / "libbsguard.so")
    check_every_case(tmp_path, loader, build / "glibc228", LD_PRELOAD=build / "libbsguard.so")


def check_torch_library(tmp_path, launcher, folder, **preload):
    fakes = folder / "tests/torch"
    argv = [*launcher, fakes / "host", "local", fakes / "libc10-1.so", fakes / "libc10-2.so"]
    run(*argv, BSGUARD_TORCH=str(tmp_path), **preload)
    (ring,) = read_rings(tmp_path)
    assert ring.counts() == tuple(2 * count for count in FAKE_COUNTS)


def make_torch_programs(folder, *settings):
    folder = os.path.relpath(folder, ROOT)
    targets = [f"{folder}/libbsguard-torch.so", "fake-torch"]
    run("make", "-s", "-C", ROOT, f"BUILD={folder}", "WERROR=1", *settings, *targets)


def test_the_torch_library_built_by_clang(build, tmp_path):
    folder = build / "clang"
    make_torch_programs(folder, "CC=clang", "CXX=clang++")
    check_torch_library(tmp_path, [], folder, LD_PRELOAD=folder / "libbsguard-torch.so")


@pytest.mark.parametrize("compiler", ["aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu"])
def test_the_torch_library_on_aarch64(build, tmp_path, compiler):
    folder = build / ("aarch64-clang" if "clang" in compiler else "aarch64")
    cxx = "CXX=clang++ --target=aarch64-linux-gnu"
    make_torch_programs(folder, f"CC={compiler}", cxx, "AR=aarch64-linux-gnu-ar")
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    preload = f"LD_PRELOAD={folder}/libbsguard-torch.so"
    check_torch_library(tmp_path, qemu, folder, QEMU_SET_ENV=preload)


@pytest.mark.skipif(not OLD_GLIBC.exists(), reason="no glibc 2.28 here (scripts/setup.sh cross)")
def test_the_torch_library_that_is_released_on_glibc_2_28(build, tmp_path):
    old, folder = OLD_GLIBC / "lib64", build / "glibc228"
    make_torch_programs(folder, "CC=$(OLD_GLIBC_CC)")
    loader = [f"{old}/ld-2.28.so", "--inhibit-cache", "--library-path", old]
    check_torch_library(tmp_path, loader, folder, LD_PRELOAD=build / "libbsguard-torch.so")


WRITES_PROGRAM = r"""
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <sys/stat.h>
int main(void) {
    struct stat status;
    FILE *file = fopen("old", "a");
    if (!file || fputs("!", file) < 0 || fclose(file) || rename("old", "new")) return 1;
    if (!stat("old", &status) || stat("new", &status) || status.st_size != 9) return 2;
    return !readdir(opendir(".")) || !dlopen("libm.so.6", RTLD_NOW);
}
"""


@pytest.mark.parametrize("machine", ["clang", "aarch64", "glibc228"])
def test_the_writes_library(build, tmp_path, machine):
    """On glibc 2.28, it is the one that is released."""
    library, loader, variable = build / machine / "libbsguard-writes.so", [], "LD_PRELOAD"
    compiler = ["aarch64-linux-gnu-gcc" if machine == "aarch64" else machine]
    if machine == "glibc228":
        old, library = OLD_GLIBC / "lib64", build / library.name
        compiler = ["gcc", f"--sysroot={OLD_GLIBC}", f"-B{OLD_GLIBC}/usr/lib64", f"-L{old}"]
        compiler.append(f"-Wl,-rpath-link,{old}")
        loader = [f"{old}/ld-2.28.so", "--inhibit-cache", "--library-path", old]
    else:
        folder = os.path.relpath(library.parent, ROOT)
        settings = [f"BUILD={folder}", f"CC={compiler[0]}", "WERROR=1"]
        settings += ["AR=aarch64-linux-gnu-ar"] * (machine == "aarch64")
        run("make", "-s", "-C", ROOT, *settings, f"{folder}/{library.name}")
    preload = {variable: str(library)}
    if machine == "aarch64":
        loader = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
        preload = {"QEMU_SET_ENV": f"{variable}={library}"}
    for name in "layer/files", "layer/marks", "work":
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "work/old").write_text("precious")
    (tmp_path / "main.c").write_text(WRITES_PROGRAM)
    run(*compiler, tmp_path / "main.c", "-o", tmp_path / "main", "-ldl")
    env = {**preload, "BSGUARD_WRITES": f"L{tmp_path}/layer", "PATH": os.environ["PATH"]}
    subprocess.run([*loader, tmp_path / "main"], cwd=tmp_path / "work", env=env, check=True)
    assert [path.read_text() for path in (tmp_path / "work").iterdir()] == ["precious"]
