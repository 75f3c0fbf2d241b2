"""Finding the CUDA toolkit, what set-up and make plan, and how CI ends. Nothing is installed."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import ROOT


def write_program(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def fake_toolkit(root, version):
    write_program(root / "bin/nvcc")
    for name in ["include/cublas_v2.h", "lib/libcudart.so", "lib/libcublas.so"]:
        write_program(root / name)
    (root / "include/cuda.h").write_text(f"#define CUDA_VERSION {version}\n")
    return root


def run(tmp_path, *argv, driver="", **extra):
    write_program(tmp_path / "bin/nvidia-smi", f"echo {driver}")
    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "DEPS": str(tmp_path / "deps"), **extra}
    return subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("driver, major", [("535.183.01", 12), ("580.65", 13), ("", 13)])
def test_the_toolkit_suits_the_driver(tmp_path, driver, major):
    newest = run(tmp_path, "scripts/find-cuda.sh", "--newest-major", driver=driver)
    assert int(newest.stdout) == major
    fake_toolkit(tmp_path, 13000)
    fake_toolkit(tmp_path / "deps/cuda12", 12090)
    assert int(run(tmp_path, "scripts/find-cuda.sh", driver=driver).stdout.split()[2]) == major


def test_cuda_home_is_obeyed_and_a_bad_one_is_named(tmp_path):
    home = fake_toolkit(tmp_path / "toolkit", 12040)
    found = run(tmp_path, "scripts/find-cuda.sh", CUDA_HOME=str(home))
    assert found.stdout.split() == [str(home), f"{home}/lib", "12"]
    (home / "include/cublas_v2.h").unlink()
    setup = run(tmp_path, "scripts/setup.sh", "--dry-run", "build", CUDA_HOME=str(home))
    assert setup.returncode == 1 and f"CUDA_HOME={home}" in setup.stderr


def test_a_dry_run_names_what_is_missing_and_installs_nothing(tmp_path):
    setup = run(tmp_path, "scripts/setup.sh", "--dry-run", "lint")
    assert setup.returncode == 0 and "ruff==" in setup.stderr
    assert not (tmp_path / "deps").exists()
    unknown = run(tmp_path, "scripts/setup.sh", "lnit")
    assert unknown.returncode == 1 and "'lnit' is not a group" in unknown.stderr


def test_each_pytorch_is_installed_again_only_when_its_list_has_changed(tmp_path):
    def planned(group):
        setup = run(tmp_path, "scripts/setup.sh", "--dry-run", group)
        assert setup.returncode == 0, setup.stderr
        return [venv for venv in ("torch13", "torch26") if f"deps/{venv}:" in setup.stderr]

    assert planned("torch") == ["torch13", "torch26"]
    assert (planned("new-torch"), planned("old-torch")) == (["torch13"], ["torch26"])
    for venv in "torch13", "torch26":
        (tmp_path / "deps" / venv).mkdir(parents=True)
        shutil.copy(ROOT / "tests/torch/requirements.txt", tmp_path / "deps" / venv)
    assert planned("torch") == ["torch26"]


def run_ci(tmp_path, *flags, setup="", make=""):
    """Runs a copy of .ci/run, with these scripts for setup.sh and make."""
    write_program(tmp_path / "scripts/setup.sh", setup)
    write_program(tmp_path / "bin/make", make)
    shutil.copytree(ROOT / ".ci", tmp_path / ".ci", dirs_exist_ok=True)
    return run(tmp_path, tmp_path / ".ci/run", *flags)


def test_ci_fails_if_the_install_in_the_background_does(tmp_path):
    assert run_ci(tmp_path).returncode == 0
    assert run_ci(tmp_path, setup='[ "$1" != torch ] || exit 7').returncode == 7


@pytest.mark.parametrize("flags, markers", [([], "not slow"), (["--full"], "")])
def test_ci_runs_every_suite_and_allows_no_skip(tmp_path, flags, markers):
    ci = run_ci(tmp_path, *flags, make='[ "$1" != check ] || printf "%s|" "$@"')
    assert f"check|MARKERS={markers}|PYTEST_ARGS=-q --no-skips" in ci.stdout


@pytest.mark.parametrize(
    "source, is_allowed",
    [
        ("def test_it(): pass", True),
        ("@pytest.mark.gpu_only('it computes')\ndef test_it(): pass", True),
        ("def test_it(): pytest.skip('no gVisor')", False),
        ("@pytest.mark.skipif(True, reason='no conda')\ndef test_it(): pass", False),
        ("@pytest.mark.xfail\ndef test_it(): assert False", False),
        ("pytest.importorskip('no_such_module')", False),
        ("@pytest.mark.parametrize('case', [])\ndef test_it(case): pass", False),
    ],
)
def test_in_ci_only_the_want_of_a_gpu_may_skip_a_test(tmp_path, source, is_allowed):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(f"import pytest\n{source}\ndef test_other(): pass\n")
    places = ["-c", ROOT / "pyproject.toml", "--confcutdir", tmp_path, "--basetemp", tmp_path / "t"]
    result = run(tmp_path, sys.executable, "-m", "pytest", *places, "--no-skips", tmp_path)
    assert (result.returncode == 0) == is_allowed, result.stdout + result.stderr
    assert is_allowed or "--no-skips: " in result.stdout or "Empty parameter set" in result.stdout


def test_ci_that_fails_ends_the_install_in_the_background(tmp_path):
    setup = '[ "$1" != torch ] || { touch started; (sleep 200; echo outlived); true; }'
    ci = run_ci(tmp_path, setup=setup, make="until [ -e started ]; do sleep 0.01; done; exit 7")
    assert ci.returncode == 7 and "outlived" not in ci.stdout


@pytest.mark.skipif(
    not all([shutil.which("make"), shutil.which("cc"), os.path.exists("/usr/include/jansson.h")]),
    reason="needs the build tools (scripts/setup.sh)",
)
def test_plain_make_without_a_toolkit_plans_only_the_guard_and_the_command(tmp_path):
    plan = run(tmp_path, "make", "-n", f"BUILD={tmp_path}/b", CUDA_HOME=os.devnull).stdout
    assert f"-o {tmp_path}/b/libbsguard.so" in plan and f"-o {tmp_path}/b/bsguard" in plan
    assert "src/sim/" not in plan and "no-toolkit.h" not in plan
    assert "Run scripts/setup.sh" in plan and "DEPS=" not in plan
