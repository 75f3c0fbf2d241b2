"""Installing, the tarball and the package."""

import os
import re
import tarfile

import pytest
from harness import ROOT
from installing import convnet_batch, files_under, make, run

CONTENTS = """
    bin/bsguard lib/libbsguard.so include/bsguard.h lib/pkgconfig/bsguard.pc
    lib/bsguard/libbsguard-torch.so lib/bsguard/libbsguard-writes.so
    lib/bsguard/python/bsguard/uploads/table.txt
    lib/bsguard/sim/libcuda.so.1 lib/bsguard/workloads/mlp lib/bsguard/workloads/transformer
    lib/bsguard/workloads/convnet share/man/man1/bsguard.1 share/man/man1/bsguard-find.1
    share/bash-completion/completions/bsguard share/doc/bsguard/README.md
""".split()

pytestmark = pytest.mark.xdist_group("packages")


def newest(build, pattern):
    return max(build.glob(pattern), key=os.path.getmtime)


@pytest.fixture(scope="module", autouse=True)
def packages(build):
    make(build, "dist", "deb")


@pytest.fixture
def sandbox(build, tmp_path):
    if os.getuid() or run("unshare", "--mount", "true", check=False).returncode:
        pytest.skip("needs root and a mount namespace, to install without changing this machine")

    def run_inside(script, **variables):
        env = {**os.environ, "CHECKOUT": ROOT, "BUILD": build, **variables}
        command = ["unshare", "--mount", "bash", ROOT / "tests/install/sandbox.sh", tmp_path]
        return run(*command, input=script, env=env).stdout

    return run_inside


@pytest.fixture(scope="module")
def batch(build):
    """What the build tree answers, and so what every installed copy must."""
    return str(convnet_batch(build / "bsguard", build))


def test_uninstall_removes_what_install_put_and_nothing_else(build, tmp_path):
    stage = tmp_path / "it's a stage"
    prefix = stage / "opt/tools"
    others = {"bin/other", "share/man/man1/bsguard-notes.1"}
    for name in others:
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).write_text("somebody else's")
    for _ in range(2):
        make(build, "install", f"DESTDIR={stage}", "PREFIX=/opt/tools")
    assert files_under(prefix) >= set(CONTENTS)
    stand_ins = [name for name in files_under(prefix) if re.search(r"/lib(cu|nv|nccl)", name)]
    assert all(name.startswith("lib/bsguard/sim/") for name in stand_ins)
    make(build, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/tools")
    assert files_under(prefix) == others


def test_a_relative_prefix_is_refused(build, tmp_path):
    result = make(build, "install", f"DESTDIR={tmp_path}/", "PREFIX=tools", check=False)
    assert result.returncode and "absolute" in result.stderr
    assert not files_under(tmp_path)


@pytest.fixture
def unpacked(build, tmp_path):
    tarball = newest(build, "bsguard-*.tar.gz")
    run("tar", "-xf", tarball, "--strip-components=1", "-C", tmp_path)
    with tarfile.open(tarball) as archive:
        assert not any(m.mode & 0o022 for m in archive if not m.issym())
    return tmp_path


def test_the_tarball_is_whole_and_names_no_build_folder(unpacked):
    assert files_under(unpacked) >= set(CONTENTS)
    binaries = [p for p in unpacked.rglob("*") if p.is_file() and p.read_bytes()[:4] == b"\x7fELF"]
    paths = re.findall(r"R(?:UN)?PATH\).*\[(.*)\]", run("readelf", "-d", *binaries).stdout)
    assert set(paths) <= {"/usr/local/cuda/lib64", "$ORIGIN"}


def test_a_program_builds_against_the_header_through_pkg_config(unpacked):
    (unpacked / "user.c").write_text("#include <bsguard.h>\nint main(void) { return 0; }\n")
    env = {**os.environ, "PKG_CONFIG_PATH": unpacked / "lib/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "bsguard", env=env).stdout.split()
    run("cc", "-Wall", "-Werror", "user.c", *flags, cwd=unpacked)
    assert os.path.isfile(run("pkg-config", "--variable=shim", "bsguard", env=env).stdout.strip())


def test_the_man_pages_render_without_warnings(unpacked):
    for page in (unpacked / "share/man/man1").iterdir():
        shown = run("man", "--warnings", "-l", page, env={**os.environ, "MANWIDTH": "100"})
        assert "SYNOPSIS" in shown.stdout and shown.stderr == ""


def check_system_install(output, batch):
    found, guarded, cache, left = output.split("\n--\n")
    assert found.splitlines()[-1] == batch
    assert re.search(r"^bsguard.*peak", guarded, re.M)
    assert "libbsguard.so" in cache and "bsguard/sim" not in cache
    assert left.strip() == "nothing left"


SYSTEM_CHECKS = """
    hide_sources
    search $PREFIX; echo --
    guard_by_name $PREFIX; echo --
    ldconfig; ldconfig -p; echo --
"""
LEFT = "find $PREFIX/{bin,lib,include,share} -maxdepth 3 -name '*bsguard*'; echo nothing left\n"


def test_the_package_serves_an_ordinary_user_and_shadows_no_driver(build, sandbox, batch):
    script = f'dpkg -i "$DEB"\n{SYSTEM_CHECKS}\ndpkg -r bsguard >/dev/null\n{LEFT}'
    check_system_install(sandbox(script, DEB=newest(build, "*.deb"), PREFIX="/usr"), batch)


def test_a_system_install_serves_an_ordinary_user_and_shadows_no_driver(sandbox, batch):
    script = f"""
        cp "$CHECKOUT/packaging/install.sh" .
        (umask 077; cd "$CHECKOUT"; packaging/install.sh "$BUILD")
        {SYSTEM_CHECKS}
        ./install.sh --remove >/dev/null
        ldconfig -p | grep bsguard || true
        {LEFT}
    """
    check_system_install(sandbox(script, PREFIX="/usr/local"), batch)


def test_the_tarball_works_where_an_ordinary_user_moves_it(build, sandbox, batch):
    script = """
        cp "$TARBALL" release.tar.gz
        hide_sources
        as_user sh -c 'tar -xf release.tar.gz && mv bsguard-* moved && ln -s moved/bin/bsguard link'
        as_user ./link doctor --sim 2G >&2
        search "$HOME/moved"
    """
    assert sandbox(script, TARBALL=newest(build, "bsguard-*.tar.gz")).strip() == batch


@pytest.mark.slow
def test_a_clone_installs_for_an_ordinary_user_and_outlives_its_checkout(sandbox, batch):
    toolkit = run("scripts/find-cuda.sh").stdout.split()[0]
    script = """
        git clone -q "file://$CHECKOUT" "my clone"
        chown -R nobody "my clone"
        mkdir toolkit
        mount --bind "$TOOLKIT" toolkit
        as_user make -s -j"$(nproc)" -C "my clone" install CUDA_HOME="$HOME/toolkit" \\
            PREFIX='~/.local' >&2
        rm -r "my clone"
        umount toolkit
        hide_sources
        search "$HOME/.local"
    """
    assert sandbox(script, TOOLKIT=os.path.join(ROOT, toolkit)).strip() == batch
